import { BatchQueue, type Batch } from '../postgres/batch-queue.ts'
import { DATABASE_TIMEOUT_MS } from '../postgres/connection.ts'
import type { Caller } from './database.ts'
import type { OrderRow } from './order.ts'

const LARGEST_BATCH = 256
const MOST_BATCH_BYTES = 1024 * 1024
/** About what a request costs apart from its lines and metadata. */
const REQUEST_BYTES = 256
/** Enough for about 150 lines. A larger order comes back from a batch without them, and is then read on its own. */
export const MOST_ROW_BYTES = 16 * 1024

interface OrderBatches<Request> {
  run: (batch: Batch<Request>) => Promise<OrderRow[]>
  /** A request gets the row that has the same name as itself. */
  nameOf: (request: Request) => string
  nameOfRow: (row: OrderRow) => string
  bytesOf?: (request: Request) => number
}

const tenantAndId = ({ tenant, id }: { tenant: string; id: number | string }): string => `${tenant}\0${id}`

export const BY_ID = { nameOf: tenantAndId, nameOfRow: tenantAndId }

/** A queue whose requests share a statement, and each get their own order's row if there is one. */
export function batchQueue<Request extends Caller>({
  run,
  nameOf,
  nameOfRow,
  bytesOf = () => 0,
}: OrderBatches<Request>): BatchQueue<Request, OrderRow | undefined> {
  return new BatchQueue({
    async run(batch) {
      const rows = new Map<string, OrderRow>()
      for (const row of await run(batch)) rows.set(nameOfRow(row), row)
      return batch.items.map((request) => rows.get(nameOf(request)))
    },
    largest: LARGEST_BATCH,
    mostInFlight: 2,
    parts: 2,
    timeoutMs: DATABASE_TIMEOUT_MS,
    bytes: { of: (request) => REQUEST_BYTES + bytesOf(request), most: MOST_BATCH_BYTES },
    tenantOf: (request) => request.tenant,
  })
}
