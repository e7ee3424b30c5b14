import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { bearer, startGateway } from '../../test/support/gateway.ts'
import { post, send } from '../../test/support/http.ts'
import { until } from '../../test/support/programs.ts'
import { asTenant } from '../../test/support/service.ts'
import { cartOf } from '../carts.ts'
import { duration, meanwhile, percentile } from '../compare.ts'
import { afterSuite, migratedDatabase, service, type Contender } from '../contenders.ts'
import { options } from '../options.ts'
import { whole, type Report } from '../report.ts'
import { creates, range, tenantOf, usualOrder } from '../requests.ts'
import { seed } from '../seed.ts'
import { flood, raw, scriptOf, sendEach, type Request } from '../wrk.ts'

const [LOUD, QUIET] = [tenantOf(0), 'quiet']
const [CONNECTIONS, STALLED_BODIES, SEEDED] = [300, 1100, 50_000]
const seconds = Math.ceil((options.rounds * options.seconds) / 2)

interface Way {
  url: string
  headersOf: (tenant: string) => Record<string, string>
}

/** Runs for `seconds`, and returns how many of its requests were served and refused. */
type Flood = (way: Way) => Promise<{ served: number; refused: number }>

const sending =
  (status: number, requests: (headers: Request['headers']) => Request[]): Flood =>
  async ({ url, headersOf }) => {
    const result = await flood(url, scriptOf(requests(headersOf(LOUD))), CONNECTIONS, seconds)
    const [served = 0, refused = 0] = [result.statuses[status], result.statuses[503]]
    if (served + refused !== result.answers) throw new Error(`Expected ${status} or 503: ${JSON.stringify(result)}`)
    return { served, refused }
  }

const stalling: Flood = async ({ url, headersOf }) => {
  const allButTheEnd = raw(creates({ headers: () => headersOf(LOUD) }, 1)[0] as Request).slice(0, -1)
  let refused = 0
  const sockets = range(STALLED_BODIES, () => {
    const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {})
    socket.once('data', () => refused++).write(allButTheEnd)
    return socket
  })
  await sleep(seconds * 1000)
  for (const socket of sockets) socket.destroy()
  return { served: 0, refused }
}

const largest = cartOf(2000, 0)
const FLOODS: Record<string, Flood> = {
  Creates: sending(201, (headers) => creates({ headers: () => headers })),
  'Creates of 2,000 lines': sending(201, (headers) => creates({ headers: () => headers, order: () => largest }, 1)),
  'Invalid creates': sending(422, (headers) => creates({ headers: () => headers, order: () => ({}) }, 1)),
  Gets: sending(200, (headers) => range(SEEDED, (index) => ({ path: `/orders/${index + 1}`, headers }))),
  // An order keeps its key, so a second pass replays.
  Closes: sending(200, (headers) =>
    range(SEEDED, (index) => ({
      path: `/orders/${index + 1}/complete`,
      headers: { ...headers, 'idempotency-key': `close-${index}` },
      body: {},
    })),
  ),
  'The largest lists': sending(200, (headers) => [{ path: '/orders?limit=1000&reference=long', headers }]),
  'Pages of 1,000 events': sending(200, (headers) => [{ path: '/events?limit=1000', headers }]),
  [`${whole(STALLED_BODIES)} stalled bodies`]: stalling,
}

/** The quiet tenant's figures during one flood, and the flood's own. */
async function during(load: Flood, way: Way, ours: Contender): Promise<string[]> {
  const quietOrders = (): Promise<number> => ours.count(`orders WHERE tenant = '${QUIET}'`)
  const before = await quietOrders()
  const statusOf = (answer: Promise<{ status: number }>): Promise<number> =>
    answer.then(
      ({ status }) => status,
      () => 0,
    )
  let [errors, unready] = [0, 0]
  const create = async (): Promise<void> => {
    const answer = post(`${way.url}/orders`, crypto.randomUUID(), usualOrder(0), way.headersOf(QUIET))
    if ((await statusOf(answer)) !== 201) errors++
  }

  // Sent on a schedule, not after each answer, or a stall would be sampled only once.
  const latencies: Promise<number>[] = []
  const probes: Promise<unknown>[] = []
  const { served, refused } = await meanwhile(load(way), 1, async () => {
    if (latencies.push(duration(create)) % 10 === 0) {
      probes.push(statusOf(send(`${way.url}/readyz`)).then((status) => status === 200 || unready++))
    }
    await sleep(10)
  })
  const p99 = percentile(await Promise.all(latencies), 99)
  await Promise.all(probes)
  const added = (await quietOrders()) - before
  if (added < latencies.length - errors || added > latencies.length)
    throw new Error('The rows do not match the answers')
  return [
    p99.toFixed(1),
    `${errors} of ${latencies.length}`,
    `${unready} of ${probes.length}`,
    whole(served / seconds),
    whole(refused / seconds),
  ]
}

/** Waits until the service has all but stopped working, so that what one flood left open is not the next one's. */
const drain = (ours: Contender): Promise<unknown> =>
  until(async () => {
    const before = ours.cpuMicroseconds()
    await sleep(300)
    return ours.cpuMicroseconds() - before <= 10_000
  }, 'the flood to drain')

export async function measure(report: Report): Promise<void> {
  const ours = await service(await migratedDatabase())
  await seed(ours.databaseUrl, SEEDED, { tenants: 1 })
  const long = { ...cartOf(200, 0), reference: 'long' }
  await sendEach(ours.url, creates({ headers: () => asTenant(LOUD), order: () => long }, 1000))
  const gateway = await startGateway([ours.url], [LOUD, QUIET])
  afterSuite(() => gateway.stop())

  // A warm-up, which is not counted.
  await flood(ours.url, scriptOf(creates()), 64, 1)

  const ways = {
    direct: { url: ours.url, headersOf: asTenant },
    'through nginx': { url: gateway.url, headersOf: bearer },
  }
  for (const [name, way] of Object.entries(ways)) {
    const rows: string[][] = []
    for (const [kind, load] of Object.entries(FLOODS)) {
      rows.push([kind, ...(await during(load, way, ours))])
      await drain(ours)
    }
    const quiet = ["Quiet tenant's p99, ms", 'Its errors', '`/readyz` failures']
    report.grid([`The flood, ${name}`, ...quiet, 'Flood served a second', 'Refused a second'], rows)
  }
  report.note(`The service's peak memory through all the floods was ${whole(ours.peakMemoryMiB())} MiB.`)
}
