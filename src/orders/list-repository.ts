import type pg from 'pg'
import { DATABASE_TIMEOUT_MS, deadlineIn } from '../postgres/connection.js'
import { literal, read, run, serverTimeouts } from '../postgres/statements.js'
import type { OrderRow } from './order.js'
import type { ListQuery } from './schemas.js'

/** The filters, most selective first, each with what follows the tenant in its index. */
const FILTER_INDEXES = [
  ['idempotency_key', ['idempotency_key']],
  ['reference', ['reference', 'id']],
  ['status', ['status', 'id']],
] as const

/**
 * Returns up to `limit` orders whose ids come after `afterId` in the query's direction.
 *
 * Statistics from before a tenant or the table grew make every index on the tenant look as good as
 * the right one. So the query asks for an order that only the right index gives, with sorting off.
 */
export async function listOrders(
  pool: pg.Pool,
  tenant: string,
  query: ListQuery,
  afterId?: number,
): Promise<OrderRow[]> {
  const [direction, beyond, upTo, start] =
    query.direction === 'asc' ? ['ASC', '>', '<=', 0] : ['DESC', '<', '>=', Number.MAX_SAFE_INTEGER]
  const after = `${literal(afterId ?? start)}::bigint`
  const [leading, ...others] = FILTER_INDEXES.filter(([column]) => query[column] !== undefined)

  const conditions = [
    `tenant = ${literal(tenant)}`,
    ...others.map(([column]) => `${column} = ${literal(query[column] ?? '')}`),
  ]
  if (leading) {
    // With "=" the planner would drop the column from the order, and the primary key could serve it.
    const [column, value] = [leading[0], literal(query[leading[0]] ?? '')]
    conditions.push(`(${column}, id) ${beyond} (${value}, ${after})`, `${column} ${upTo} ${value}`)
  } else {
    conditions.push(`id ${beyond} ${after}`)
  }
  const order = (leading?.[1] ?? ['id']).map((column) => `${column} ${direction}`).join()
  const deadline = deadlineIn(DATABASE_TIMEOUT_MS)
  const sql = `SET LOCAL enable_sort = off;
    SELECT order_json(orders) AS stored FROM orders
    WHERE ${conditions.join(' AND ')} ORDER BY ${order} LIMIT ${literal(query.limit)}`

  const rows = await read(pool, deadline, (connection) =>
    run<{ stored: OrderRow }>(connection, serverTimeouts(connection) + sql),
  )
  return rows.map(({ stored }) => stored)
}
