import { setTimeout as sleep } from 'node:timers/promises'
import { times } from '../../test/support/http.ts'
import { openSession } from '../../test/support/sql.ts'
import { checkingRows, compare, meanwhile, type Measure } from '../compare.ts'
import { afterSuite, cluster, migratedDatabase, service, type Contender } from '../contenders.ts'
import type { Report } from '../report.ts'
import { creates } from '../requests.ts'
import { scriptOf, wrk, type Load } from '../wrk.ts'

const CONNECTIONS = 256

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0)

async function replicated(count: number, script: string): Promise<Measure> {
  const databaseUrl = await migratedDatabase()
  const replicas = (await times(count, () => service(databaseUrl))) as [Contender, ...Contender[]]
  const observer = await openSession(cluster.url)
  afterSuite(() => observer.end())
  const backends = async (): Promise<{ pid: number; state: string }[]> => {
    const text = "SELECT pid, state FROM pg_stat_activity WHERE datname = $1 AND backend_type = 'client backend'"
    return (await observer.query(text, [new URL(databaseUrl).pathname.slice(1)])).rows
  }
  const replicaTime = (): number => sum(replicas.map((replica) => replica.cpuMicroseconds()))
  // Each needs as long as a lone replica gets to compile its hot code.
  for (const { url } of replicas) await wrk(url, script, 201, 64, 1)

  async function load(): Promise<Load> {
    const before = replicaTime()
    let [open, busy] = [0, 0]
    const all = Promise.all(replicas.map(({ url }) => wrk(url, script, 201, CONNECTIONS / count)))
    const loads = await meanwhile(all, 1, async () => {
      const now = await backends()
      open = Math.max(open, now.length)
      busy = Math.max(busy, now.filter(({ state }) => state !== 'idle').length)
      await sleep(50)
    })
    const answers = sum(loads.map((load) => load.answers))
    return {
      answers,
      rate: sum(loads.map(({ rate }) => rate)),
      p99: Math.max(...loads.map(({ p99 }) => p99)),
      extras: {
        'Most connections open': open,
        'Most in use': busy,
        "Replicas' CPU for a create, µs": (replicaTime() - before) / answers,
      },
    }
  }
  return () =>
    replicas[0].reset().then(() => checkingRows(replicas[0], { addsRows: true, connections: CONNECTIONS }, load))
}

export async function measure(report: Report): Promise<void> {
  const script = scriptOf(creates({}, 1000))
  const cases: Record<string, Measure> = {}
  for (const count of [1, 2, 4, 8]) cases[`${count} replica${count > 1 ? 's' : ''}`] = await replicated(count, script)
  report.table(await compare(`One-line creates from ${CONNECTIONS} callers`, cases))
}
