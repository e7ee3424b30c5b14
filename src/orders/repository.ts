import type { Pool } from 'pg'
import type { Transaction } from '../idempotency/plugin.js'
import type { Job } from '../idempotency/store.js'
import { earliestDeadline } from '../postgres/batch-queue.js'
import { queryRows } from '../postgres/connection.js'
import type { OrderLine, OrderRow } from './order.js'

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
  pool: Pool,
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

export async function getOrder(pool: Pool, tenant: string, id: number): Promise<OrderRow | null> {
  const rows = await queryRows(pool, 'CALL get_order($1, $2, NULL)', [tenant, id])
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
