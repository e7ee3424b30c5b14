import pg from 'pg'
import type { Transaction } from '../idempotency/plugin.js'
import type { Job } from '../idempotency/store.js'
import { earliestDeadline } from '../postgres/batch-queue.js'
import { DATABASE_TIMEOUT_MS, deadlineIn, queryRows, withConnection } from '../postgres/connection.js'
import type { OrderLine, OrderRow } from './order.js'
import type { ListQuery } from './schemas.js'

export const KEY_CONSTRAINT = 'orders_idempotency_key_unique'

export interface Created {
  row: OrderRow
  isNew: boolean
}

type Outcome = [earlier: (OrderRow | null)[], newIds: number[], createdAt: string]

const byTenantAndKey = (a: Job<OrderLine>, b: Job<OrderLine>): number =>
  (a.tenant === b.tenant ? a.key < b.key : a.tenant < b.tenant) ? -1 : 1

/** Finds an order for each job or, if the job has a line, inserts one: one statement and one commit. */
export async function createOrders(
  pool: pg.Pool,
  jobs: Job<OrderLine>[],
  lockWaitMs: number,
): Promise<(Created | undefined)[]> {
  // All batches take their keys' locks in one order, so they cannot deadlock.
  const sorted = jobs.toSorted(byTenantAndKey)
  const requests = JSON.stringify(sorted.map(({ tenant, key, input }) => ({ tenant, key, ...input })))
  const rows = await queryRows(pool, 'CALL create_orders($1, $2, NULL)', [requests, lockWaitMs], earliestDeadline(jobs))
  const [earlier, newIds, created_at] = (rows as [{ outcome: Outcome }])[0].outcome

  const created = new Map<Job<OrderLine>, Created>()
  let inserted = 0
  sorted.forEach((job, index) => {
    const found = earlier[index]
    if (found) created.set(job, { row: found, isNew: false })
    else if (job.input) {
      const id = newIds[inserted++] as number
      const row = { id, idempotency_key: job.key, status: 'pending', created_at, closed_at: null, ...job.input }
      created.set(job, { row, isNew: true })
    }
  })
  return jobs.map((job) => created.get(job))
}

/**
 * Statistics from before a tenant or the table grew make every index on the tenant look as good as
 * the right one. So each read asks for an order that only the right index gives, with sorting off.
 * A query with two statements cannot have parameters, so its values are escaped literals.
 */
async function selectByIndex<Row extends pg.QueryResultRow>(db: Transaction, sql: string): Promise<Row[]> {
  const results = (await db.query(`SET LOCAL enable_sort = off; ${sql}`)) as unknown as [unknown, pg.QueryResult<Row>]
  return results[1].rows
}

const literal = (value: string | number | undefined): string => pg.escapeLiteral(String(value))

const oneOrder = (tenant: string, id: number): string =>
  `FROM orders WHERE tenant = ${literal(tenant)} AND id BETWEEN ${literal(id)} AND ${literal(id)} ORDER BY id LIMIT 1`

async function readOrders(pool: pg.Pool, from: string): Promise<OrderRow[]> {
  const rows = await withConnection(pool, deadlineIn(DATABASE_TIMEOUT_MS), (client) =>
    selectByIndex<{ row: OrderRow }>(client, `SELECT to_json(orders) AS row ${from}`),
  )
  return rows.map(({ row }) => row)
}

export async function getOrder(pool: pg.Pool, tenant: string, id: number): Promise<OrderRow | undefined> {
  return (await readOrders(pool, oneOrder(tenant, id)))[0]
}

/** The list's filters, most selective first, each with what follows the tenant in its index. */
const FILTER_INDEXES = [
  ['idempotency_key', ['idempotency_key']],
  ['reference', ['reference', 'id']],
  ['status', ['status', 'id']],
] as const

/** Returns up to `limit` orders whose ids come after `afterId` in the query's direction. */
export function listOrders(pool: pg.Pool, tenant: string, query: ListQuery, afterId?: number): Promise<OrderRow[]> {
  const [direction, beyond, upTo, start] =
    query.direction === 'asc' ? ['ASC', '>', '<=', 0] : ['DESC', '<', '>=', Number.MAX_SAFE_INTEGER]
  const after = `${literal(afterId ?? start)}::bigint`
  const [leading, ...others] = FILTER_INDEXES.filter(([column]) => query[column] !== undefined)

  const conditions = [
    `tenant = ${literal(tenant)}`,
    ...others.map(([column]) => `${column} = ${literal(query[column])}`),
  ]
  if (leading) {
    // With "=" the planner would drop the column from the order, and the primary key could serve it.
    const [column, value] = [leading[0], literal(query[leading[0]])]
    conditions.push(`(${column}, id) ${beyond} (${value}, ${after})`, `${column} ${upTo} ${value}`)
  } else {
    conditions.push(`id ${beyond} ${after}`)
  }
  const order = (leading?.[1] ?? ['id']).map((column) => `${column} ${direction}`).join()
  return readOrders(
    pool,
    `FROM orders WHERE ${conditions.join(' AND ')} ORDER BY ${order} LIMIT ${literal(query.limit)}`,
  )
}

export interface LockedOrder {
  status: string
  /** Where the row is, for as long as the lock is held. */
  ctid: string
}

/** Waits for any other transaction that is closing the order, and returns what that left. */
export async function lockOrder(tx: Transaction, tenant: string, id: number): Promise<LockedOrder | undefined> {
  return (await selectByIndex<LockedOrder>(tx, `SELECT status, ctid ${oneOrder(tenant, id)} FOR NO KEY UPDATE`))[0]
}

export async function closeOrder(tx: Transaction, { ctid }: LockedOrder, status: string): Promise<OrderRow> {
  const sql = 'UPDATE orders SET status = $2, closed_at = now() WHERE ctid = $1 RETURNING to_json(orders) AS row'
  const { rows } = await tx.query(sql, [ctid, status])
  return (rows as [{ row: OrderRow }])[0].row
}
