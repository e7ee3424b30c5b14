import { compare, creating, loading, type Measure } from '../compare.js'
import { migratedDatabase, redisPeer, rival, service, stopAll, type Contender } from '../contenders.js'
import type { Report } from '../report.js'
import { creates } from '../requests.js'
import { sendEach } from '../wrk.js'

export async function measure(report: Report): Promise<void> {
  const [ours, redis, plain, ceiling] = [
    await service(await migratedDatabase()),
    await redisPeer(),
    await rival('plain'),
    await rival('ceiling'),
  ]
  const [plugin, batched] = [await rival('plugin'), await rival('plugin', { BATCH: 'true' })]
  const fresh = creates()
  const idle = (connections: number): Measure => loading(ceiling, fresh, { status: 201, addsRows: false, connections })

  for (const connections of [64, 256, 1]) {
    const title = `First-time creates, ${connections} connection${connections > 1 ? 's' : ''}`
    const comparison = await compare(title, {
      'Redis peer': creating(redis, fresh, connections),
      'This service': creating(ours, fresh, connections),
      'Plain algorithm': creating(plain, fresh, connections),
      'No database': idle(connections),
    })
    report.table(comparison)
    if (connections > 1) report.chart(comparison)
  }

  report.table(
    await compare('A plugin-protected insert', {
      'Plain algorithm': creating(plain, fresh),
      Plugin: creating(plugin, fresh),
      'Plugin with `batch: true`': creating(batched, fresh),
      'Redis peer': creating(redis, fresh),
    }),
  )

  const known = creates({ key: (index) => `known-${index}` }, 5000)
  const replaying = async (contender: Contender): Promise<Measure> => {
    await sendEach(contender.url, known)
    return loading(contender, known, { status: 200, addsRows: false })
  }
  report.table(
    await compare('Replays', {
      'Redis peer': await replaying(redis),
      'This service': await replaying(ours),
      'Plain algorithm': await replaying(plain),
      Plugin: await replaying(plugin),
      'Plugin with `batch: true`': await replaying(batched),
      'No database': idle(64),
    }),
  )

  report.note(`The service's peak memory in the runs above was ${Math.round(ours.peakMemoryMiB())} MiB.`)
  await stopAll(ours, redis, plain, ceiling, plugin, batched)
}
