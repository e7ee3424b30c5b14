import type { Pool } from 'pg'
import type { Metrics } from '../http/metrics.js'
import { serialize } from '../idempotency/serialize.js'
import { type Job, type KeyStore } from '../idempotency/store.js'
import { BatchQueue } from '../postgres/batch-queue.js'
import { DATABASE_TIMEOUT_MS } from '../postgres/connection.js'
import { lineOf, locationOf, pendingOrder, totalProblem, type OrderLine } from './order.js'
import { createOrders, KEY_CONSTRAINT, type Created } from './repository.js'
import type { NewOrder } from './schemas.js'

const LARGEST_BATCH = 256
/** Long enough for another replica's batch to commit, and short enough not to hold up other keys. */
const BATCH_LOCK_WAIT_MS = 100
const ASIDE_LOCK_WAIT_MS = 2

/** Keeps the key in the order's own row, from which the first response can always be rebuilt. */
export function orderRowStore(pool: Pool, basePath: string, metrics: Metrics): KeyStore<OrderLine> {
  const queue = new BatchQueue<Job<OrderLine>, Created | undefined>({
    run(jobs, isAside) {
      metrics.observeBatch(jobs.length)
      return createOrders(pool, jobs, isAside ? ASIDE_LOCK_WAIT_MS : BATCH_LOCK_WAIT_MS)
    },
    largest: LARGEST_BATCH,
    leastTimeLeftMs: 1000,
  })
  metrics.watch('queue_depth', 'Create requests that wait for the next batch.', () => queue.depth)

  return {
    keyConstraint: KEY_CONSTRAINT,
    timeoutMs: DATABASE_TIMEOUT_MS,
    scopeOf: ({ tenant }) => ({ tenant, path: '' }),
    inputOf: ({ body }) => totalProblem(body as NewOrder) ?? lineOf(body as NewOrder),
    async findOrWrite(job, isRetry) {
      const created = await (isRetry ? queue.addAside(job) : queue.add(job))
      if (!created) return undefined
      const { id, line, createdAt, isNew } = created
      const body = pendingOrder(id, job.key, line, createdAt)
      const response = serialize(job.reply, { status: 201, body, headers: { location: locationOf(basePath, id) } })
      return { kind: isNew ? 'created' : 'found', input: line, response }
    },
  }
}
