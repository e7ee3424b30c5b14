// Compares what the clients and readers saw with what the table holds. Each check yields [kind of breach, example].
import { isSuccess, isUnknown } from './attempt.ts'
import { contentsOf, redacted } from './carts.ts'
import { BACKEND_LIMIT } from './world.ts'

const KINDS = [
  'duplicate', // A key made two orders.
  'lost', // An acknowledged write is not stored as it was answered.
  'altered', // A stored order is not, line for line, one that was sent.
  'inconsistent', // A key got two answers.
  'unerased', // An answer shows what had been redacted.
  'crossed', // A tenant saw another's order.
  'failed', // A request was wrongly refused.
  'stuck', // A request never got an answer.
  'missed event',
  'repeated event',
  'event out of order',
  'invented event',
  'too many backends',
]
const CLOSED_AS = { complete: 'completed', cancel: 'cancelled' }

/** `rows` are the table's orders in the shape of answers, with their tenants. Returns examples of each kind of breach. */
export function check({ history, feeds, rows, peakBackends }) {
  const requests = groupBy(history, ({ tenant, path, key }) => `${tenant} ${path} ${key}`)
  const stored = new Map<number, any>(rows.map((row) => [row.id, { row, cart: cartBehind(row, requests) }]))
  const checks = [
    checkRows(stored),
    checkAnswers(requests, stored),
    checkTiming(history),
    ...feeds.map((feed) => checkFeed(feed, stored)),
    peakBackends > BACKEND_LIMIT ? [['too many backends', `${peakBackends} at once`]] : [],
  ]
  const breaches = Object.fromEntries(KINDS.map((kind) => [kind, []]))
  for (const found of checks) for (const [kind, example] of found) breaches[kind].push(example)
  return breaches
}

export const kindsIn = (breaches) => KINDS.filter((kind) => breaches[kind].length > 0)

function groupBy(items, nameOf) {
  const groups = new Map()
  for (const item of items) {
    const name = nameOf(item)
    if (groups.has(name)) groups.get(name).push(item)
    else groups.set(name, [item])
  }
  return groups
}

const holds = (order, cart) => contentsOf(order) === contentsOf(order.redacted_at ? redacted(cart) : cart)

/** The cart that made a row: the one that got the 201, or any that was sent with its key if that answer was lost. */
function cartBehind(row, requests) {
  const attempts = requests.get(`${row.tenant} /orders ${row.idempotency_key}`) ?? []
  const first = attempts.find(({ status }) => status === 201)
  return (first ? [first] : attempts).find(({ body }) => holds(row, body))?.body
}

function* checkRows(stored) {
  for (const [name, same] of groupBy(stored.values(), ({ row }) => `${row.tenant} ${row.idempotency_key}`)) {
    if (same.length > 1) yield ['duplicate', `${same.length} rows for ${name}`]
    else if (!same[0].cart) yield ['altered', JSON.stringify(same[0].row)]
  }
}

function* checkAnswers(requests, stored) {
  for (const [name, attempts] of requests) {
    const [{ tenant, path, key, body }] = attempts
    const [, , id, verb] = path.split('/')
    const request = { tenant, key, id: id && Number(id), verb, reason: body?.reason }
    const known = attempts.filter((attempt) => !isUnknown(attempt))
    if (known.length === 0) yield ['stuck', name]
    if (known.filter(({ status }) => status === 201).length > 1) yield ['duplicate', `two 201s for ${name}`]

    for (const refusal of known.filter((attempt) => !isSuccess(attempt)))
      if (!isRightRefusal(request, refusal, stored.get(request.id)?.row)) yield ['failed', `${name}: ${refusal.text}`]

    const texts = [...new Set<string>(known.filter(isSuccess).map(({ text }) => text))]
    const answers = texts.map((text) => JSON.parse(text))
    // A key has one answer, byte for byte, until its order is redacted, and one afterwards.
    if (key && groupBy(answers, (answer) => !answer.redacted_at).size < answers.length)
      yield ['inconsistent', `${name}: ${texts.join(' ')}`]
    for (const [index, answer] of answers.entries()) {
      const found = stored.get(answer.id)
      if (!answer.redacted_at && !answer.lines[0].item.startsWith(`${tenant} `))
        yield ['crossed', `${name}: ${texts[index]}`]
      if (!found || !isStored(request, answer, found)) yield ['lost', `${name}: ${texts[index]}`]
    }
  }
}

function isRightRefusal({ tenant, id, verb }, { status, text }, row) {
  if (id && row?.tenant !== tenant) return status === 404
  if (status !== 409 || !verb) return false
  const problem = JSON.parse(text)
  if (verb === 'redact') return problem.code === 'order-open'
  return row.status !== CLOSED_AS[verb] && problem.order_status === row.status
}

function isStored({ tenant, key, id, verb, reason }, answer, { row, cart = row }) {
  const agreeOn = (...fields) => fields.every((field) => answer[field] === row[field])
  const isAsAsked = !verb || (verb === 'redact' ? answer.redacted_at : answer.status === CLOSED_AS[verb])
  const reasonIn = (order) => (order.redacted_at ? undefined : reason)
  return (
    row.tenant === tenant &&
    (id ? row.id === id : row.idempotency_key === key) &&
    isAsAsked &&
    holds(answer, cart) &&
    agreeOn('idempotency_key', 'created_at') &&
    (answer.status === 'pending' || agreeOn('status', 'closed_at')) &&
    (!answer.redacted_at || agreeOn('redacted_at')) &&
    (!verb || [answer, row].every((order) => order.cancel_reason === reasonIn(order)))
  )
}

/** A request that was sent after a close or a redaction was acknowledged must find it done. */
function* checkTiming(history) {
  const [closedAt, redactedAt] = [new Map(), new Map()]
  for (const [index, attempt] of history.entries()) {
    const { path, sentAt, text } = attempt
    const [, , id, verb] = path.split('/')
    if (attempt.status === 409 && text.includes('"order-open"') && closedAt.get(id) < sentAt)
      yield ['failed', `${path}: ${text}`]
    if (!isSuccess(attempt)) continue

    const [, answeredId] = /"id":(\d+)/.exec(text)
    if (redactedAt.get(answeredId) < sentAt && !text.includes('"redacted_at"')) yield ['unerased', `${path}: ${text}`]
    const acknowledgedAt = verb === 'redact' ? redactedAt : closedAt
    if (verb && !acknowledgedAt.has(id)) acknowledgedAt.set(id, index)
  }
}

/** Every acknowledged write must be in the rows, so a feed that agrees with the rows has them all. */
function* checkFeed({ tenant, events, refusals, isCaughtUp }, stored) {
  for (const text of refusals) yield ['failed', `${tenant} /events: ${text}`]
  if (!isCaughtUp) yield ['stuck', `${tenant} /events`]
  if (new Set(events.map(({ id }) => id)).size < events.length) yield ['repeated event', `an event id of ${tenant}`]

  const eventsByOrder = groupBy(events, ({ orderId }) => orderId)
  for (const [id, [{ type }]] of eventsByOrder)
    if (stored.get(id)?.row.tenant !== tenant) yield ['invented event', `${tenant} got ${type} of order ${id}`]

  for (const { row, cart = row } of stored.values()) {
    if (row.tenant !== tenant) continue
    const changes = ['created', row.closed_at && row.status, row.redacted_at && 'redacted']
    const expected = changes.filter(Boolean).map((change) => `order.${change}`)
    const received = eventsByOrder.get(row.id) ?? []
    const types = received.map(({ type }) => type)
    const isTrue = ({ type, contents }) =>
      expected.includes(type) &&
      (contents === contentsOf(row) || (type !== 'order.redacted' && contents === contentsOf(cart)))

    const example = `order ${row.id} has ${expected}, and ${tenant} got ${types.join() || 'nothing'}`
    if (!received.every(isTrue)) yield ['invented event', example]
    else if (expected.some((type) => !types.includes(type))) yield ['missed event', example]
    else if (types.length > expected.length) yield ['repeated event', example]
    else if (types.join() !== expected.join()) yield ['event out of order', example]
  }
}
