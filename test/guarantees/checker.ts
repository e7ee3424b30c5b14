import { isUnknown } from './clients.js'

function groupBy(items, nameOf) {
  const groups = new Map()
  for (const item of items) {
    const name = nameOf(item)
    if (groups.has(name)) groups.get(name).push(item)
    else groups.set(name, [item])
  }
  return groups
}

const isSuccess = ({ status }) => status === 200 || status === 201
const CLOSED_AS = { complete: 'completed', cancel: 'cancelled' }

/** Reads what the clients saw and what the table holds, and lists each breach of the guarantee by kind. */
export function check(history, rows) {
  const breaches = { duplicate: [], lost: [], inconsistent: [], crossed: [], failed: [], stuck: [] }
  const rowsById = new Map<number, any>(rows.map((row) => [Number(row.id), row]))

  for (const [name, same] of groupBy(rows, (row) => `${row.tenant} ${row.idempotency_key}`)) {
    if (same.length > 1) breaches.duplicate.push(`${same.length} rows for ${name}`)
  }

  for (const [name, attempts] of groupBy(history, ({ tenant, path, key }) => `${tenant} ${path} ${key}`)) {
    const { tenant, path, key } = attempts[0]
    const [, , id, verb] = path.split('/')
    const known = attempts.filter((attempt) => !isUnknown(attempt))
    const successes = known.filter(isSuccess)
    const refusals = known.filter((attempt) => !isSuccess(attempt))
    const addressed = rowsById.get(Number(id))

    if (known.length === 0) breaches.stuck.push(`${name} never got an answer`)
    if (successes.filter(({ status }) => status === 201).length > 1) breaches.duplicate.push(`two 201s for ${name}`)
    if (key && successes.some(({ text }) => text !== successes[0].text))
      breaches.inconsistent.push(`${name} has two answers`)

    for (const { status, text } of refusals) {
      const isForeign = id && addressed?.tenant !== tenant
      const lostTheRace =
        verb && addressed?.status !== CLOSED_AS[verb] && JSON.parse(text).order_status === addressed?.status
      if (isForeign ? status !== 404 : !lostTheRace) breaches.failed.push(`${name}: ${text}`)
    }

    for (const text of new Set<string>(successes.map(({ text }) => text))) {
      const order = JSON.parse(text)
      const row = rowsById.get(order.id)
      if (!order.item.startsWith(`${tenant} `)) breaches.crossed.push(`${name}: ${text}`)
      const isStored =
        row?.tenant === tenant &&
        row.id === (id ?? row.id) &&
        row.idempotency_key === (key ?? order.idempotency_key) &&
        row.item === order.item &&
        row.quantity === order.quantity &&
        row.created_at.toISOString() === order.created_at &&
        (!verb || (row.status === CLOSED_AS[verb] && row.closed_at.toISOString() === order.closed_at))
      if (!isStored) breaches.lost.push(`${name}: ${text}`)
    }
  }
  return breaches
}
