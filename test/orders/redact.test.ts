import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { CART, faultsOf, outcomeOf, serviceFor } from '../support/api.ts'
import { startDatabaseProxy } from '../support/database-proxy.ts'
import { POSTGRES } from '../support/database.ts'
import { times, verdict } from '../support/http.ts'
import { needs, run, until } from '../support/programs.ts'
import { sql } from '../support/sql.ts'
import { metric } from '../service/observe.ts'

const api = await serviceFor(t)
const REASON = { reason: 'Jane has moved away' }

async function cancelledCart(key, service = api) {
  const { id } = (await service.create(key, CART)).body
  return (await service.close('cancel', id, 'closer', REASON)).body
}

t.test('a redaction removes the text, and keeps the amounts, times and keys', async (t) => {
  const { id, created_at, closed_at } = await cancelledCart('erased')
  t.strictSame(faultsOf(await api.close('redact', id, 'key', REASON)), ['reason unknown'])
  const redacted = await api.close('redact', id, 'key')
  t.equal(outcomeOf(redacted), '200 first')
  t.strictSame(redacted.body, {
    id,
    idempotency_key: 'erased',
    lines: [
      { item: '[redacted]', quantity: 6, price: 3.39, total_price: 20.34 },
      { item: '[redacted]', quantity: 1, price: 18, total_price: 18 },
    ],
    total_price: 38.34,
    currency: 'GBP',
    status: 'cancelled',
    created_at,
    closed_at,
    redacted_at: redacted.body.redacted_at,
  })
  t.ok(redacted.body.redacted_at >= closed_at)
  t.equal((await api.get(id)).text, redacted.text)
  t.strictSame((await api.list({ customer: CART.customer })).body.data, [])
})

t.test('a late retry gets the order as it is now, and is compared on what remains', async (t) => {
  const { id } = await cancelledCart('retried')
  const { text } = await api.close('redact', id, 'key')
  const [lantern, postage] = CART.lines
  for (const [retry, outcome] of [
    [api.create('retried', CART), '200 replay'],
    [api.create('retried', { ...CART, lines: [{ ...lantern, item: 'Lamp' }, postage], customer: null }), '200 replay'],
    [api.create('retried', { ...CART, lines: [{ ...lantern, quantity: 7 }, postage] }), '200 mismatch'],
    [api.create('retried', { ...CART, lines: [postage, lantern] }), '200 mismatch'],
    [api.create('retried', { ...CART, currency: 'EUR' }), '200 mismatch'],
    [api.close('cancel', id, 'closer', REASON), '200 replay'],
    [api.close('redact', id, 'another key'), '200 replay'],
  ]) {
    t.equal(outcomeOf(await retry), outcome)
    t.equal((await retry).text, text)
  }
  t.equal(verdict(await api.close('cancel', id, 'another key')), '409 order-closed')
})

t.test('concurrent redactions share a commit, but a large order has its own', POSTGRES, async (t) => {
  const large = { lines: Array(400).fill(CART.lines[0]) }
  const ids = await times(40, async (index) => {
    const { id } = (await api.create(`together ${index}`, index < 36 ? CART : large)).body
    return (await api.close('cancel', id, 'closer', REASON)).body.id
  })
  // A service that is stopped for a moment finds them all waiting.
  process.kill(api.pid, 'SIGSTOP')
  const sending = Promise.all(ids.map((id) => api.close('redact', id, 'key')))
  await sleep(200)
  process.kill(api.pid, 'SIGCONT')
  const answers = await sending
  t.strictSame(answers.map(outcomeOf), Array(40).fill('200 first'))
  t.notMatch(answers.map(({ text }) => text).join(), CART.lines[0].item)
  const commits = await sql(
    api.env.DATABASE_URL,
    `SELECT count(*)::integer AS orders, max(line_count) AS lines FROM orders WHERE id IN (${ids}) GROUP BY xmin::text`,
  )
  t.ok(commits.length < 40, `${commits.length} commits`)
  t.strictSame(
    commits.filter(({ lines }) => lines === 400).map(({ orders }) => orders),
    [1, 1, 1, 1],
  )
})

t.test('only a closed order can be redacted, and only once', async (t) => {
  const { id } = (await api.create('open', CART)).body
  t.equal(verdict(await api.close('redact', id, undefined)), '422 missing-idempotency-key')
  t.equal(verdict(await api.close('redact', id, 'key')), '409 order-open')
  t.equal(verdict(await api.close('redact', 999, 'key')), '404 not-found')
  await api.close('complete', id, 'key')
  const outcomes = await times(10, async (index) => outcomeOf(await api.close('redact', id, `key ${index}`)))
  t.strictSame(outcomes.sort(), ['200 first', ...Array(9).fill('200 replay')])
})

t.test('a retry after a redaction is not given what a slower retry read before it', POSTGRES, async (t) => {
  const proxy = await startDatabaseProxy(api.env.DATABASE_URL)
  const slow = await serviceFor(t, { DATABASE_URL: proxy.url })
  for (const [key, retry] of Object.entries({
    create: () => slow.create('create', CART),
    cancel: (id) => slow.close('cancel', id, 'closer', REASON),
  })) {
    const { id } = await cancelledCart(key)
    await retry(id)
    const answers = proxy.holdAnswers()
    const earlier = retry(id)
    await until(answers.hasOne, 'the earlier retry to have read the order')
    const { body: redacted } = await api.close('redact', id, 'key')
    const later = retry(id)
    await until(async () => (await metric(slow, 'open_requests')) === 2, 'the later retry to arrive')
    answers.release()
    t.equal((await earlier).body.customer, CART.customer)
    const { customer, redacted_at } = (await later).body
    t.strictSame({ customer, redacted_at }, { customer: undefined, redacted_at: redacted.redacted_at }, key)
  }
})

t.test(
  'neither a dump nor the statistics hold what was erased',
  { skip: POSTGRES.skip || needs('pg_dump').skip },
  async (t) => {
    const own = await serviceFor(t)
    const url = own.env.DATABASE_URL
    const orders = await times(3, (index) => cancelledCart(`order ${index}`, own))
    await sql(url, 'ANALYZE')
    const erasable = ['Lantern', CART.reference, CART.customer, 'storefront', REASON.reason]
    async function stillStored() {
      const statistics = await sql(url, "SELECT pg_stats::text FROM pg_stats WHERE schemaname = 'public'")
      const everything = (await run('pg_dump', ['--data-only', url])) + JSON.stringify(statistics)
      return erasable.filter((text) => everything.includes(text))
    }

    t.strictSame(await stillStored(), erasable)
    for (const { id } of orders) await own.close('redact', id, 'key')
    t.strictSame(await stillStored(), [])
  },
)
