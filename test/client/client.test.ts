import { setTimeout as sleep } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t from 'tap'
import { createClient, nodeHttp, OrdersError } from '../../src/client/client.ts'
import { serviceFor, WIDGET } from '../support/api.ts'
import { startHttpProxy } from '../support/http-proxy.ts'
import { inParallel } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { seededRandom } from '../support/random.ts'

const api = await serviceFor(t)
const orders = createClient({ baseUrl: `${api.url}/` })
const failureOf = (call) =>
  call.then(
    () => undefined,
    (error) => error,
  )

async function collect(iterable) {
  const all = []
  for await (const item of iterable) all.push(item)
  return all
}

const problem =
  (status, code, headers = {}) =>
  ({ answer }) =>
    answer({ status, headers, text: JSON.stringify({ code, detail: 'Scripted.' }) })
const pass = async ({ forward, answer }) => answer(await forward())
const dropRequest = ({ response }) => response.destroy()
const dropResponse = ({ forward, response }) => forward().then(() => response.destroy())
const badGateway = ({ answer }) => answer({ status: 502, text: '<html>Bad Gateway</html>' })
const hang = () => {}
async function cutBody({ forward, response }) {
  const { status, headers, text } = await forward()
  response.writeHead(status, headers).write(text.slice(0, 20), () => response.destroy())
}

/** A client whose attempts meet these fates in turn, and the headers that it sent. */
async function scripted(t, fates, options = {}) {
  const sent = []
  const baseUrl = await startHttpProxy(t, api.url, (exchange) =>
    fates[sent.push(exchange.request.headers) - 1](exchange),
  )
  return { client: createClient({ baseUrl, backoff: 1, fetch: t.context?.fetch, ...options }), sent }
}

/** A test whose scripted clients send through the global fetch, and then through nodeHttp. */
function testBothWays(name, test) {
  for (const [way, fetch] of Object.entries({ fetch: undefined, nodeHttp })) {
    t.test(`${name} (${way})`, (t) => test(Object.assign(t, { context: { fetch } })))
  }
}

t.test('every route', async (t) => {
  const { order, ...flags } = await orders.create({ ...WIDGET, reference: 'a&b=c +' }, { key: 'a, "quoted" \\ key' })
  t.strictSame([order.idempotency_key, flags], ['a, "quoted" \\ key', { replayed: false, mismatch: false }])
  t.strictSame(await orders.get(order.id), order)
  t.strictSame(await orders.page({ reference: 'a&b=c +', status: undefined }), { data: [order], next_cursor: null })
  t.equal((await orders.complete(order.id)).order.status, 'completed')
  t.hasStrict(await failureOf(orders.cancel(order.id)), {
    code: 'order-closed',
    problem: { order_status: 'completed' },
    outcomeUnknown: false,
  })

  const ids = []
  for (let index = 0; index < 7; index++) ids.push((await orders.create({ ...WIDGET, reference: 'paged' })).order.id)
  t.strictSame(
    (await collect(orders.list({ reference: 'paged', limit: 3 }))).map(({ id }) => id),
    ids,
  )
})

t.test('a cart is created, cancelled with a reason and redacted', async (t) => {
  const cart = { lines: [WIDGET, { ...WIDGET, sku: 'W-2' }], customer: 'jane+1', metadata: { payment: 'pi_1' } }
  const { order } = await orders.create(cart)
  t.hasStrict(order, { ...cart, total_price: 0.6 })
  t.strictSame(await collect(orders.list({ customer: 'jane+1', created_from: '2020-01-01T00:00:00+01:00' })), [order])
  t.hasStrict(await failureOf(orders.redact(order.id)), { code: 'order-open', outcomeUnknown: false })

  const cancelled = await orders.cancel(order.id, { reason: 'Too late', key: 'cancel' })
  t.hasStrict(cancelled, { order: { status: 'cancelled', cancel_reason: 'Too late' }, replayed: false })
  t.hasStrict(await failureOf(orders.cancel(order.id, { key: 'cancel' })), { code: 'idempotency-key-reused' })

  t.hasStrict(await orders.redact(order.id), { order: { lines: [{ item: '[redacted]' }] }, replayed: false })
  t.hasStrict(await orders.redact(order.id), { replayed: true })
})

t.test('a mismatch is an error, unless strict is off', async (t) => {
  const { order } = await orders.create(WIDGET, { key: 'reused' })
  const other = { ...WIDGET, quantity: 4 }
  t.hasStrict(await failureOf(orders.create(other, { key: 'reused' })), {
    code: 'idempotency-key-reused',
    key: 'reused',
    location: `/orders/${order.id}`,
  })
  t.strictSame(await createClient({ baseUrl: api.url, strict: false }).create(other, { key: 'reused' }), {
    order,
    replayed: true,
    mismatch: true,
  })
})

testBothWays('a 4xx is a typed error, and is not retried', async (t) => {
  const { client, sent } = await scripted(t, [pass], { token: 'secret\n' })
  const error = await failureOf(client.create({ ...WIDGET, quantity: 0 }))
  t.type(error, OrdersError)
  t.match(error, {
    status: 422,
    code: 'validation-failed',
    errors: [{ field: 'quantity' }],
    key: /^[\da-f-]{36}$/,
    outcomeUnknown: false,
  })
  t.strictSame(
    sent.map(({ authorization }) => authorization),
    ['Bearer secret'],
  )
})

t.test('a bad key or setting fails at once, and is never replaced', async (t) => {
  for (const [key, code] of [
    ['', 'missing'],
    ['line\n', 'invalid'],
    ['ключ', 'invalid'],
    [null, 'invalid'],
    [{}, 'invalid'],
  ]) {
    t.hasStrict(await failureOf(orders.create(WIDGET, { key: key as string })), {
      code: `${code}-idempotency-key`,
      outcomeUnknown: false,
    })
  }
  const addresses = ['localhost:3000', 'http://user:secret@127.0.0.1', `${api.url}?a=b`].map((baseUrl) => ({ baseUrl }))
  for (const option of [...addresses, { token: 'a\nb' }, { attempts: NaN }, { timeout: Infinity }, { backoff: -1 }]) {
    t.throws(() => createClient({ baseUrl: api.url, ...option }), new RegExp(Object.keys(option)[0]))
  }
})

testBothWays("whatever leaves the outcome unknown is retried with the caller's key", async (t) => {
  const strangersPage = ({ answer }) => answer({ status: 200, text: '<html>Sign in</html>' })
  const fates = [
    dropRequest,
    dropResponse,
    cutBody,
    badGateway,
    hang,
    strangersPage,
    problem(409, 'conflict'),
    problem(429, 'slow-down'),
    problem(503, 'unavailable'),
  ]
  // The timeout that ends the hang can also end a sound attempt on a busy machine, so there are some to spare.
  const { client, sent } = await scripted(t, [...fates, pass, pass, pass, pass], {
    attempts: fates.length + 4,
    timeout: 1000,
  })
  t.hasStrict(await client.create(WIDGET, { key: 'persistent' }), { replayed: true })
  t.ok(sent.length > fates.length, 'every fate was met')
  t.strictSame([...new Set(sent.map((headers) => headers['idempotency-key']))], ['"persistent"'])
})

t.test("a proxy's refusal that a repeat can change is retried", async (t) => {
  // After a 408 or a 499 the proxy may have passed the request on, and only stopped waiting.
  for (const [status, outcomeUnknown] of [
    [408, true],
    [499, true],
    [425, false],
    [429, false],
  ]) {
    const refuse = ({ answer }) => answer({ status, text: '<html>Refused</html>' })
    const { client, sent } = await scripted(t, [refuse, pass, refuse, refuse], { attempts: 2 })
    const { order } = await client.create(WIDGET, { key: `after-${status}` })
    t.strictSame({ key: order.idempotency_key, attempts: sent.length }, { key: `after-${status}`, attempts: 2 })
    t.hasStrict(await failureOf(client.create(WIDGET)), { status, outcomeUnknown })
  }
})

testBothWays('a body that stalls ends at the timeout or the signal, even after garbage collection', async (t) => {
  setFlagsFromString('--expose-gc')
  const collecting = setInterval(runInNewContext('gc'), 100)
  t.teardown(() => clearInterval(collecting))
  for (const code of ['timeout', 'aborted']) {
    let open = false
    const stall = ({ response }) => {
      open = true
      response.on('close', () => (open = false))
      response.writeHead(201).write('{"id":')
    }
    const { client } = await scripted(t, [stall], { attempts: 1, timeout: code === 'timeout' ? 700 : 60_000 })
    const caller = new AbortController()
    if (code === 'aborted') setTimeout(() => caller.abort(), 700)
    const call = failureOf(client.create(WIDGET, { signal: caller.signal }))
    t.hasStrict(await Promise.race([call, sleep(5000, { code: 'still waiting' }, { ref: false })]), { code })
    await t.resolves(until(() => !open, 'the connection to close', 2000))
  }
})

t.test('Retry-After is honoured, unless it is too far off', async (t) => {
  const start = performance.now()
  await (await scripted(t, [problem(503, 'unavailable', { 'retry-after': '1' }), pass])).client.create(WIDGET)
  t.ok(performance.now() - start >= 990)
  const tomorrow = new Date(Date.now() + 86_400_000).toUTCString()
  const { client } = await scripted(t, [problem(429, 'slow-down', { 'retry-after': tomorrow })])
  t.hasStrict(await failureOf(client.create(WIDGET)), { status: 429, outcomeUnknown: false })
})

testBothWays('once an outcome is unknown, whatever ends the call says so', async (t) => {
  const inFlight = new AbortController()
  const inPause = new AbortController()
  const abortSoon = (exchange) => (
    setTimeout(() => inPause.abort(), 200),
    problem(503, 'unavailable', { 'retry-after': '50' })(exchange)
  )
  const endings: [string, unknown[], AbortSignal?][] = [
    ['unauthorized', [dropResponse, problem(401, 'unauthorized')]],
    ['unexpected-response', [badGateway, badGateway]],
    ['network-error', [dropRequest, cutBody]],
    ['timeout', [hang, hang]],
    ['aborted', [() => inFlight.abort()], inFlight.signal],
    ['aborted', [abortSoon], inPause.signal],
  ]
  for (const [code, fates, signal] of endings) {
    const { client, sent } = await scripted(t, fates, { attempts: 2, timeout: 500 })
    t.match(await failureOf(client.create(WIDGET, { key: 'unknown', signal })), {
      code,
      key: 'unknown',
      outcomeUnknown: true,
      message: /outcome is unknown/,
    })
    t.equal(sent.length, fates.length)
  }
  t.hasStrict(await failureOf(orders.create(WIDGET, { signal: AbortSignal.abort() })), {
    code: 'aborted',
    outcomeUnknown: false,
  })
})

t.test("a later release's fields, statuses and codes pass through", async (t) => {
  const future = { id: 1, status: 'on-hold', gift: true }
  const { client } = await scripted(t, [
    ({ answer }) => answer({ status: 200, text: JSON.stringify(future) }),
    problem(418, 'new-code'),
  ])
  t.strictSame(await client.get(1), future)
  t.hasStrict(await failureOf(client.get(1)), { status: 418, code: 'new-code', errors: [] })
})

t.test('1,000 creates through a proxy that drops requests and responses and answers 502', async (t) => {
  const random = seededRandom('lossy')
  const lostAsBadGateway = (exchange) => exchange.forward().then(() => badGateway(exchange))
  const baseUrl = await startHttpProxy(t, api.url, (exchange) =>
    (random.chance(0.25) ? random.pick([dropRequest, dropResponse, badGateway, lostAsBadGateway]) : pass)(exchange),
  )
  const client = createClient({ baseUrl, backoff: 1, attempts: 20 })
  const results = []
  await inParallel(1000, 32, async (index) =>
    results.push(await client.create({ item: `item ${index}`, quantity: 1, price: 1, reference: 'lossy' })),
  )

  const stored = await collect(orders.list({ reference: 'lossy', limit: 1000 }))
  t.strictSame([stored.length, new Set(stored.map(({ item }) => item)).size], [1000, 1000])
  t.equal(JSON.stringify(results.map(({ order }) => order).sort((a, b) => a.id - b.id)), JSON.stringify(stored))
  t.ok(results.filter(({ replayed }) => replayed).length > 100, 'and many of them were replays')
})

testBothWays('a redirect is reported, and never followed', async (t) => {
  const moved = ({ answer }) => answer({ status: 301, headers: { location: '/moved' } })
  const { client, sent } = await scripted(t, [moved, moved])
  t.match(await failureOf(client.create(WIDGET)), { status: 301, message: /\/moved/, outcomeUnknown: false })
  t.equal(sent.length, 1)
})

t.test('a wrong option, or an identifying filter with no value, is refused before anything is sent', async (t) => {
  const { client, sent } = await scripted(t, [])
  const { signal } = new AbortController()
  for (const [call, message] of [
    [() => client.create(WIDGET, { idempotencyKey: 'key' }), /Unknown option "idempotencyKey"/],
    [() => client.create(WIDGET, 'key'), /must be an object/],
    [() => client.complete(1, { reason: 'Shipped' }), /Unknown option "reason"/],
    [() => client.cancel(1, 'Out of stock'), /must be an object/],
    [() => client.cancel(1, { cancel_reason: 'Out of stock' }), /Unknown option "cancel_reason"/],
    [() => client.redact(1, null), /must be an object/],
    [() => client.get(1, signal), /Unknown option/],
    [() => client.page({}, { limit: 1 }), /Unknown option "limit"/],
    [() => client.events({ signal }).next(), /Unknown option "signal"/],
    [() => client.events({}, { cursor: 'saved' }).next(), /Unknown option "cursor"/],
    [() => client.list({ customer: undefined }).next(), /customer is undefined/],
    [() => client.page({ customer: null }), /customer is null/],
    [() => client.list({ reference: undefined }).next(), /reference is undefined/],
    [() => client.page({ idempotency_key: undefined }), /idempotency_key is undefined/],
    [() => client.page({ created_from: new Date('never') }), /created_from is an invalid Date/],
  ]) {
    await t.rejects(call(), { name: 'TypeError', message })
  }
  t.strictSame(sent, [])
})

t.test('a time bound may be a Date, and a key or a status may be undefined', async (t) => {
  const { order } = await orders.create({ ...WIDGET, customer: 'dated' }, { key: undefined })
  const found = (bounds) => collect(orders.list({ customer: 'dated', status: undefined, ...bounds }))
  const [created, justAfter] = [0, 1].map((later) => new Date(Date.parse(order.created_at) + later))
  t.strictSame(await found({ created_from: created, created_before: justAfter }), [order])
  t.strictSame(await found({ created_from: justAfter }), [])
  t.strictSame(await found({ created_before: created }), [])
})
