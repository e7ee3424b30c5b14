import { setTimeout as sleep } from 'node:timers/promises'
import { startCluster } from '../../test/support/cluster.ts'
import { startDatabaseProxy } from '../../test/support/database-proxy.ts'
import { until } from '../../test/support/programs.ts'
import { openSession, sql } from '../../test/support/sql.ts'
import { compare, creating, duration, meanwhile, median } from '../compare.ts'
import { afterSuite, migratedDatabase, ordersRival, POSTGRES_SETTINGS, service } from '../contenders.ts'
import type { Report } from '../report.ts'
import { creates } from '../requests.ts'

/** How much longer a round trip takes through the proxy than direct, in milliseconds, while `load` lasts. */
async function addedDelay(directUrl: string, proxyUrl: string, load: () => Promise<unknown>): Promise<string> {
  const sessions = [await openSession(directUrl), await openSession(proxyUrl)]
  const trips: number[][] = [[], []]
  await meanwhile(load(), 1, async () => {
    for (const [way, session] of sessions.entries()) trips[way]?.push(await duration(() => session.query('SELECT')))
    await sleep(10)
  })
  await Promise.all(sessions.map((session) => session.end()))
  const [direct = NaN, proxied = NaN] = trips.map(median)
  return (proxied - direct).toFixed(1)
}

export async function measure(report: Report): Promise<void> {
  const primary = await startCluster(POSTGRES_SETTINGS)
  afterSuite(primary.crash)
  const standby = await primary.addSynchronousStandby()
  afterSuite(standby.crash)

  const proxy = Object.assign(await startDatabaseProxy(primary.url), { delay: 1 })
  const replicating = async (): Promise<number | undefined> =>
    (await sql(primary.url, "SELECT pid FROM pg_stat_replication WHERE sync_state = 'sync'"))[0]?.pid
  const directSender = await replicating()
  await standby.configure('primary_conninfo', proxy.url)
  await until(async () => ![directSender, undefined].includes(await replicating()), 'the standby to use the proxy')

  const cases = {
    'Redis peer': creating(await ordersRival('redis', primary.url), creates(), 256),
    'This service': creating(await service(await migratedDatabase(primary.url)), creates(), 256),
  }
  report.table(await compare('One-line creates with a synchronous standby, 256 connections', cases))

  const during = (load: () => Promise<unknown>): Promise<string> => addedDelay(primary.url, proxy.url, load)
  report.note(
    `The proxy added ${await during(() => sleep(1000))} ms to the median round trip at rest, ` +
      `${await during(cases['Redis peer'])} ms under the peer's load, and ${await during(cases['This service'])} ms under the service's.`,
  )
}
