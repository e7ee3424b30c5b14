import type { Pool } from 'pg'
import type { OrderMetrics } from './context.js'
import { serializeBody } from '../plugin/serialize.js'
import { Declined, type Job, type RouteStore } from '../plugin/store.js'
import { BatchQueue } from '../postgres/batch-queue.js'
import { DATABASE_TIMEOUT_MS } from '../postgres/connection.js'
import { lineOf, locationOf, pendingOrder, totalProblem, type OrderLine } from './order.js'
import { createOrders, KEY_CONSTRAINT, type Created } from './repository.js'
import type { NewOrder } from './schemas.js'

const LARGEST_BATCH = 256

/** Keeps the key in the order's own row, from which the first response can always be rebuilt. */
export function orderRowStore(pool: Pool, basePath: string, metrics: OrderMetrics): RouteStore<OrderLine> {
  const queue = new BatchQueue<Job<OrderLine>, Created | undefined>({
    run(batch) {
      metrics.observeBatch(batch.items.length)
      return createOrders(pool, batch)
    },
    largest: LARGEST_BATCH,
    mostInFlight: 2,
    parts: 2,
    timeoutMs: DATABASE_TIMEOUT_MS,
  })
  metrics.watch('queue_depth', 'Create requests that wait for the next batch.', () => queue.depth)

  return {
    keyConstraints: [KEY_CONSTRAINT],
    timeoutMs: DATABASE_TIMEOUT_MS,
    scopeOf: ({ tenant }) => ({ tenant, path: '' }),
    inputOf: ({ body }) => totalProblem(body as NewOrder) ?? lineOf(body as NewOrder),
    async findOrWrite(job, isRetry) {
      const created = await queue.add(job, isRetry)
      if (!created) throw new Declined()
      const { id, line, createdAt, isNew } = created
      const body = serializeBody(job.reply, 201, pendingOrder(id, job.key, line, createdAt))
      const response = { status: 201, headers: { location: locationOf(basePath, id) }, body }
      return { result: { input: line, response }, replayed: !isNew }
    },
  }
}
