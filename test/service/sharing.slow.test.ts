import { existsSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { cartOf, serviceFor, WIDGET } from '../support/api.ts'
import { POSTGRES } from '../support/database.ts'
import { bearer, startGateway } from '../support/gateway.ts'
import { post, send, tally, timed, times } from '../support/http.ts'
import { launch, needs, until } from '../support/programs.ts'
import { asTenant, ROOT, SECRET } from '../support/service.ts'
import { openSession } from '../support/sql.ts'
import { LARGEST_CART, LARGEST_ORDERS } from './largest.ts'
import { metric } from './observe.ts'

// More than one tenant's share of open requests.
const CONNECTIONS = 1100
const FLOOD_MS = 4000
const LINUX = { skip: POSTGRES.skip || (!existsSync('/proc') && 'needs /proc') }

/** Each kind of flood, with an answer which shows that its requests are what they are meant to be. */
const FLOODS = {
  'small creates': 201,
  'the largest carts': 201,
  'replays of the largest carts': 200,
  'bad bodies': 422,
  'bodies of empty objects': 422,
  'closes on locked orders': 409,
  'gets of the largest orders': 200,
  'the largest lists': 200,
  'the largest event pages': 200,
  'stalled bodies': undefined,
  'stalled small bodies': undefined,
  'stalled chunked bodies': undefined,
  'stalled readers': undefined,
}

const WAYS = {
  direct: { options: LINUX, as: asTenant, open: async (_t, service) => service.url },
  'through nginx': {
    options: { skip: LINUX.skip || needs('nginx').skip },
    as: bearer,
    async open(t, service) {
      const gateway = await startGateway([service.url], ['loud', 'quiet'])
      t.teardown(() => gateway.stop())
      return gateway.url
    },
  },
}

async function lockOrders(t, service) {
  const session = await openSession(service.env.DATABASE_URL)
  t.teardown(() => session.end())
  await session.query('BEGIN; SELECT FROM orders FOR UPDATE')
}

async function startFlood(t, url, kind, headers, connections = CONNECTIONS) {
  const settings = [url, kind, String(connections), JSON.stringify(headers)]
  const flood = launch(process.execPath, ['test/service/flood.ts', ...settings], { cwd: ROOT })
  t.teardown(() => flood.stop('SIGKILL'))
  await flood.ready(() => flood.output.includes('flooding'))
  return flood
}

/** One small request after another, of each kind in turn, until `isOver`. */
async function useQuietly(url, headers, isOver) {
  const answers = { creates: [], others: [], readiness: [] }
  for (let turn = 0; !isOver(); turn++) {
    // On a new connection, which has to wait behind those of the flood.
    const created = await timed(post(`${url}/orders`, `quiet ${turn}`, WIDGET, headers, { agent: false }))
    const order = `${url}/orders/${created.body.id}`
    const others = [
      () => send(order, { headers }),
      () => post(`${order}/cancel`, 'key', undefined, headers),
      () => send(`${url}/orders`, { headers }),
      () => send(`${url}/events`, { headers }),
    ]
    answers.creates.push(created)
    answers.others.push(await others[turn % others.length]())
    answers.readiness.push(await send(`${url}/readyz`))
    await sleep(10)
  }
  return answers
}

function wasServed(t, { creates, others, readiness }) {
  t.strictSame(
    { creates: tally(creates), others: tally(others), readiness: tally(readiness) },
    { creates: { 201: creates.length }, others: { 200: others.length }, readiness: { 200: readiness.length } },
  )
}

for (const [way, { options, as, open }] of Object.entries(WAYS)) {
  for (const [kind, expected] of Object.entries(FLOODS)) {
    t.test(`a quiet tenant is served during a flood of ${kind}, ${way}`, { ...options }, async (t) => {
      const service = await serviceFor(t, { GATEWAY_SECRET: SECRET })
      const url = await open(t, service)
      for (let id = 1; id <= LARGEST_ORDERS; id++) {
        t.equal((await post(`${url}/orders`, `largest ${id}`, LARGEST_CART, as('loud'))).status, 201)
      }
      if (kind.includes('locked')) await lockOrders(t, service)

      const flood = await startFlood(t, url, kind, as('loud'))
      const end = performance.now() + FLOOD_MS
      const isOver = () => !flood.running || (performance.now() > end && flood.output.includes(`${expected ?? ''}`))
      const answers = await useQuietly(url, as('quiet'), isOver)
      t.ok(flood.running, 'the flood got its answer, and lasted')
      await flood.stop('SIGKILL')

      wasServed(t, answers)
      t.notMatch(flood.output, 'got 500')
      t.ok(service.peakMemoryMiB() < 512, `the peak was ${Math.round(service.peakMemoryMiB())} MiB`)
      const waits = answers.creates.map(({ seconds }) => Math.round(seconds * 1000)).sort((a, b) => a - b)
      t.comment(`${waits.length} creates took a median of ${waits[waits.length >> 1]} ms, and ${waits.at(-1)} at most`)
      for (const gauge of ['open_requests', 'open_body_bytes', 'unsent_response_bytes']) {
        await until(async () => (await metric(service, gauge)) === 0, `${gauge} to reach 0`, 20_000)
      }
    })
  }
}

t.test('a quiet tenant is served while three others flood with the largest carts', POSTGRES, async (t) => {
  const { url } = await serviceFor(t, { GATEWAY_SECRET: SECRET })
  const floods = await times(3, (index) => startFlood(t, url, 'the largest carts', asTenant(`loud-${index}`)))
  for (const flood of floods) await flood.ready(() => flood.output.includes('got 503'))
  const end = performance.now() + FLOOD_MS
  wasServed(t, await useQuietly(url, asTenant('quiet'), () => performance.now() > end))
  t.ok(
    floods.every(({ running }) => running),
    'the floods lasted',
  )
})

t.test("a tenant's large carts go in while another's callers keep giving up and reconnecting", POSTGRES, async (t) => {
  const { url } = await serviceFor(t, { GATEWAY_SECRET: SECRET })
  const flood = await startFlood(t, url, 'abandoned carts', asTenant('loud'), 300)
  const create = (index) => post(`${url}/orders`, `cart ${index}`, cartOf(2000, 70), asTenant('quiet'))
  t.strictSame(tally(await times(60, create)), { 201: 60 })
  t.ok(flood.running, 'the flood lasted')
})
