import type { Pool } from 'pg'
import type { Transaction } from '../idempotency/plugin.js'
import { queryRows } from '../postgres/connection.js'
import type { OrderLine, OrderRow } from './order.js'
import type { ListQuery } from './schemas.js'

// Each query asks for an order that only the right index can give, and never leaves the choice to
// statistics. Made while the table was small, those make every index on the tenant look as good.
const ONE_ORDER = 'FROM orders WHERE tenant = $1 AND id BETWEEN $2 AND $2 ORDER BY id LIMIT 1'

/** The list's filters, most selective first, each with what follows the tenant in its index. */
const FILTER_INDEXES = [
  ['idempotency_key', ['idempotency_key']],
  ['reference', ['reference', 'id']],
  ['status', ['status', 'id']],
] as const

export const KEY_CONSTRAINT = 'orders_idempotency_key_unique'

/** Without a line, the key is only looked up. */
export interface CreateRequest {
  tenant: string
  key: string
  line?: OrderLine
  deadline: number
}

export type CreateResult = { row: OrderRow; isNew: boolean } | undefined

interface Created {
  earlier: (OrderRow | null)[]
  ids: number[]
  created_at: string
}

/** Finds or inserts an order for each request, in one statement and one commit. */
export async function createOrders(pool: Pool, requests: CreateRequest[], lockWaitMs: number): Promise<CreateResult[]> {
  const sent = JSON.stringify(requests.map(({ tenant, key, line }) => ({ tenant, key, ...line })))
  const deadline = Math.min(...requests.map((request) => request.deadline))
  const rows = await queryRows(pool, 'SELECT create_orders($1, $2) AS created', [sent, lockWaitMs], deadline)
  const [{ created }] = rows as [{ created: Created }]

  let inserted = 0
  return requests.map(({ key, line }, index) => {
    const earlier = created.earlier[index]
    if (earlier) return { row: earlier, isNew: false }
    if (!line) return undefined
    const id = created.ids[inserted++] as number
    const row = {
      id,
      idempotency_key: key,
      status: 'pending',
      created_at: created.created_at,
      closed_at: null,
      ...line,
    }
    return { row, isNew: true }
  })
}

export async function getOrder(pool: Pool, tenant: string, id: number): Promise<OrderRow | undefined> {
  const [found] = await queryRows<{ row: OrderRow }>(pool, `SELECT to_json(orders) AS row ${ONE_ORDER}`, [tenant, id])
  return found?.row
}

/** Returns up to `limit` orders whose ids come after `afterId` in the given direction. */
export async function listOrders(pool: Pool, tenant: string, query: ListQuery, afterId?: number): Promise<OrderRow[]> {
  const values: unknown[] = []
  const bind = (value: unknown): string => `$${values.push(value)}`
  const [direction, beyond, upTo] = query.direction === 'asc' ? ['ASC', '>', '<='] : ['DESC', '<', '>=']
  const after = `${bind(afterId ?? (query.direction === 'asc' ? 0 : Number.MAX_SAFE_INTEGER))}::bigint`
  const [leading, ...others] = FILTER_INDEXES.filter(([column]) => query[column] !== undefined)

  const conditions = [`tenant = ${bind(tenant)}`]
  if (leading) {
    const [column] = leading
    const value = bind(query[column])
    conditions.push(`(${column}, id) ${beyond} (${value}, ${after})`, `${column} ${upTo} ${value}`)
  } else {
    conditions.push(`id ${beyond} ${after}`)
  }
  // Unlike "=", this cannot draw the planner to the column's own index.
  for (const [column] of others) conditions.push(`${column} IS NOT DISTINCT FROM ${bind(query[column])}`)

  const order = (leading?.[1] ?? ['id']).map((column) => `${column} ${direction}`).join()
  const sql = `SELECT to_json(orders) AS row FROM orders
    WHERE ${conditions.join(' AND ')} ORDER BY ${order} LIMIT ${bind(query.limit)}`
  return (await queryRows<{ row: OrderRow }>(pool, sql, values)).map(({ row }) => row)
}

export interface LockedOrder {
  status: string
  /** Where the row is, for as long as the lock is held. */
  ctid: string
}

/** Waits for any other transaction that is closing the order, and returns what that left. */
export async function lockOrder(tx: Transaction, tenant: string, id: number): Promise<LockedOrder | undefined> {
  const { rows } = await tx.query<LockedOrder>(`SELECT status, ctid ${ONE_ORDER} FOR NO KEY UPDATE`, [tenant, id])
  return rows[0]
}

export async function closeOrder(tx: Transaction, { ctid }: LockedOrder, status: string): Promise<OrderRow> {
  const sql = 'UPDATE orders SET status = $2, closed_at = now() WHERE ctid = $1 RETURNING to_json(orders) AS row'
  const { rows } = await tx.query(sql, [ctid, status])
  return (rows as [{ row: OrderRow }])[0].row
}
