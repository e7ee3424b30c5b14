import type { Pool } from 'pg'
import type { Transaction } from '../plugin/index.js'
import type { Job } from '../plugin/store.js'
import type { Batch } from '../postgres/batch-queue.js'
import { DATABASE_TIMEOUT_MS, deadlineIn, withConnection } from '../postgres/connection.js'
import { read, run } from '../postgres/statements.js'
import { lineOf, type OrderLine, type OrderRow } from './order.js'

export const KEY_CONSTRAINT = 'orders_idempotency_key_unique'

/** An order as it was first stored. */
export interface Created {
  id: number
  createdAt: string
  line: OrderLine
  isNew: boolean
}

type Earlier = [id: number, createdAt: string, differentRow?: OrderRow]
type Outcome = [earlier: (Earlier | null)[], newIds: number[], createdAt: string]

const byTenantAndKey = (a: Job<OrderLine>, b: Job<OrderLine>): number =>
  (a.tenant === b.tenant ? a.key < b.key : a.tenant < b.tenant) ? -1 : 1

/** Finds an order for each job or, if the job has a line, inserts one: one statement and one commit. */
export async function createOrders(
  pool: Pool,
  { items: jobs, deadline, lockWaitMs }: Batch<Job<OrderLine>>,
): Promise<(Created | undefined)[]> {
  // All batches take their keys' locks in one order, so they cannot deadlock.
  const sorted = jobs.toSorted(byTenantAndKey)
  const requests = JSON.stringify(sorted.map(({ tenant, key, input }) => ({ tenant, key, ...input })))
  const rows = await withConnection(pool, deadline, (connection) =>
    run(connection, 'CALL create_orders($1, $2, NULL)', [requests, lockWaitMs]),
  )
  const [earlier, newIds, createdAt] = (rows as [{ outcome: Outcome }])[0].outcome

  const created = new Map<Job<OrderLine>, Created>()
  let inserted = 0
  sorted.forEach((job, index) => {
    const found = earlier[index]
    const line = found?.[2] ? lineOf(found[2]) : job.input
    if (!line) return
    if (found) created.set(job, { id: found[0], createdAt: found[1], line, isNew: false })
    else created.set(job, { id: newIds[inserted++] as number, createdAt, line, isNew: true })
  })
  return jobs.map((job) => created.get(job))
}

export async function getOrder(pool: Pool, tenant: string, id: number): Promise<OrderRow | null> {
  const rows = await read(pool, deadlineIn(DATABASE_TIMEOUT_MS), (connection) =>
    run(connection, 'CALL get_order($1, $2, NULL)', [tenant, id]),
  )
  return (rows as [{ stored: OrderRow | null }])[0].stored
}

export interface Closing {
  stored: OrderRow | null
  /** Whether this call closed it. */
  closed: boolean | null
}

export async function closeOrder(tx: Transaction, tenant: string, id: number, status: string): Promise<Closing> {
  const { rows } = await tx.query('CALL close_order($1, $2, $3, NULL, NULL)', [tenant, id, status])
  return (rows as [Closing])[0]
}
