// The fault suite is worth only what its checker can find. Each case spoils one thing in a faultless history.
import t from 'tap'
import { contentsOf, redacted } from './carts.ts'
import { check, kindsIn } from './checker.ts'
import { BACKEND_LIMIT } from './world.ts'

const CART = {
  lines: [
    { item: 'a lamp', sku: 'L', quantity: 1, price: 2 },
    { item: 'a bulb', quantity: 3, price: 4 },
  ],
  customer: 'ann',
}
const PENDING = { id: 1, idempotency_key: 'k', status: 'pending', created_at: 'one', ...CART }
const CANCELLED = { ...PENDING, status: 'cancelled', closed_at: 'two', cancel_reason: 'late' }
const REDACTED = {
  ...CANCELLED,
  ...redacted(CART),
  customer: undefined,
  cancel_reason: undefined,
  redacted_at: 'three',
}

const answer = (status, body) => ({ tenant: 'a', key: 'k', sentAt: 0, status, text: JSON.stringify(body) })
const create = (status, order, change = {}) => ({ ...answer(status, order), path: '/orders', body: CART, ...change })
const cancel = (status, order) => ({ ...answer(status, order), path: '/orders/1/cancel', body: { reason: 'late' } })
const redact = (status, order, change = {}) => ({ ...answer(status, order), path: '/orders/1/redact', ...change })
const event = (change, order = PENDING) => ({
  id: change,
  type: `order.${change}`,
  orderId: order.id,
  contents: contentsOf(order),
})

/** An order is created, cancelled and perhaps redacted. Returns the kinds of breach that `spoil` then causes. */
function kindsAfter(spoil, last = CANCELLED) {
  const row = structuredClone({ ...last, tenant: 'a' })
  const history = [create(201, PENDING), cancel(200, CANCELLED)]
  const events = [event('created'), event('cancelled')]
  if (last === REDACTED) {
    history.push(redact(200, REDACTED), create(200, REDACTED, { sentAt: 3 }))
    events.push(event('redacted', REDACTED))
  }
  const feed = { tenant: 'a', events, refusals: [], isCaughtUp: true }
  const trial = { history, feeds: [feed], rows: [row], peakBackends: BACKEND_LIMIT }
  spoil({ ...trial, trial, row, feed, events })
  return kindsIn(check(trial))
}

const CASES = {
  nothing: [() => {}, []],
  'nothing, with a redaction': [() => {}, [], REDACTED],
  'a second 201': [({ history }) => history.push(create(201, PENDING)), ['duplicate']],
  'a second row': [({ rows, row }) => rows.push({ ...row, id: 2 }), ['duplicate', 'missed event']],
  'no row': [({ rows }) => rows.pop(), ['lost', 'invented event']],
  'a line dropped': [({ row }) => row.lines.pop(), ['lost', 'altered', 'invented event']],
  'lines swapped': [({ row }) => row.lines.reverse(), ['lost', 'altered', 'invented event']],
  'another reason stored': [({ row }) => (row.cancel_reason = 'early'), ['lost']],
  'a close undone': [
    ({ row }) => Object.assign(row, { status: 'pending', closed_at: undefined }),
    ['lost', 'invented event'],
  ],
  'a redaction undone': [({ rows }) => (rows[0] = { ...CANCELLED, tenant: 'a' }), ['lost', 'invented event'], REDACTED],
  'a customer left by a redaction': [
    ({ row }) => (row.customer = 'ann'),
    ['lost', 'altered', 'invented event'],
    REDACTED,
  ],
  'redacted text replayed': [
    ({ history }) => history.push(create(200, PENDING, { sentAt: 3 })),
    ['unerased'],
    REDACTED,
  ],
  'a replay that differs': [({ history }) => history.push(create(200, CANCELLED)), ['inconsistent']],
  "a stranger's order": [({ history }) => history.push(create(200, PENDING, { tenant: 'b' })), ['lost', 'crossed']],
  'a 500': [({ history }) => history.push(create(500, {})), ['failed']],
  'a closed order called open': [
    ({ history }) => history.push(redact(409, { code: 'order-open' }, { sentAt: 2 })),
    ['failed'],
  ],
  'no answer': [({ history }) => history.push(create(503, {}, { key: 'other' })), ['stuck']],
  'a refused cursor': [({ feed }) => feed.refusals.push('422'), ['failed']],
  'a feed that never ends': [({ feed }) => (feed.isCaughtUp = false), ['stuck']],
  'an event left out': [({ events }) => events.pop(), ['missed event'], REDACTED],
  'an event twice': [({ events }) => events.push({ ...events[1], id: 'again' }), ['repeated event']],
  'events reversed': [({ events }) => events.reverse(), ['event out of order']],
  'an event too many': [({ events }) => events.push(event('completed')), ['invented event']],
  'a backend too many': [({ trial }) => trial.peakBackends++, ['too many backends']],
}

for (const [name, [spoil, kinds, last]] of Object.entries<any>(CASES))
  t.test(`${name}: ${kinds.join(', ') || 'no breach'}`, async (t) => t.strictSame(kindsAfter(spoil, last), kinds))
