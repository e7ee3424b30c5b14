// The stores of the order routes. A key is a column of the row that its request writes, so the two commit together.
//
// Of two racing creates, the unique constraint on the key lets only one commit. Of two racing closes, the row's lock
// lets only one find the order pending. Either way, the loser then reads what the winner stored.
import { KeyHeld } from '../once/errors.ts'
import { oncePerKey, type Committed, type KeyedWrite } from '../once/once.ts'
import { Problem } from '../plugin/problem.ts'
import { batchQueue, BY_ID, MOST_ROW_BYTES } from './batches.ts'
import type { OrderMetrics } from './context.ts'
import type { OrderDatabase } from './database.ts'
import { pendingOrder, type Content, type FoundOrder, type OrderRow } from './order.ts'
import { noSuchOrder, orderClosed, orderOpen } from './problems.ts'

const KEY_CONSTRAINT = 'orders_idempotency_key_unique'

export interface OrderWrite<Input> extends KeyedWrite {
  tenant: string
  key: string
  /** A request that is not valid writes nothing. It gets the replay if its key has one, and otherwise this problem. */
  input: Input | Problem
}

export interface Change extends OrderWrite<{ reason: string | null }> {
  id: number
  status: 'completed' | 'cancelled' | 'redacted'
}

export type Writer<Write> = (write: Write) => Promise<Committed<FoundOrder>>

export const createIdentity = (tenant: string, key: string): string => `${tenant}\0${key}`

/** A close's key is scoped by its order and its operation. A redaction is the same under any key. */
export const changeIdentity = (tenant: string, id: number, status: Change['status'], key: string): string =>
  `${tenant}\0${id}\0${status === 'redacted' ? '' : `${status}\0${key}`}`

/** The SQL takes its locks in the order that it is given. With one order for all batches, they cannot deadlock. */
const inLockOrder = <Write extends KeyedWrite>(writes: Write[]): Write[] =>
  writes.toSorted((a, b) => (a.identity < b.identity ? -1 : 1))

/** Absent fields are left out, which spares Postgres from parsing them. */
const newRow = (tenant: string, key: string, order: Content): object => ({
  tenant,
  key,
  line_count: order.line_count,
  total_price: order.total_price,
  currency: order.currency ?? undefined,
  reference: order.reference ?? undefined,
  customer: order.customer ?? undefined,
  metadata: order.metadata ?? undefined,
})

export function orderCreator(db: OrderDatabase, metrics: OrderMetrics): Writer<OrderWrite<Content>> {
  const queue = batchQueue<OrderWrite<Content>>({
    async run(batch) {
      metrics.observeBatch(batch.items.length)
      const requests: object[] = []
      const allLines: string[] = []
      for (const { tenant, key, input } of inLockOrder(batch.items)) {
        const isValid = !(input instanceof Problem)
        requests.push(isValid ? newRow(tenant, key, input) : { tenant, key })
        allLines.push(isValid ? input.lines : '')
      }
      return db.write('create_orders', batch, [MOST_ROW_BYTES, JSON.stringify(requests), allLines.join('\n')])
    },
    nameOf: (write) => write.identity,
    nameOfRow: (row) => createIdentity(row.tenant, row.idempotency_key),
    bytesOf: ({ input }) => (input instanceof Problem ? 0 : input.lines.length + (input.metadata?.length ?? 0)),
  })
  metrics.watch('queue_depth', 'Create requests that wait for the next batch.', () => queue.depth)

  return oncePerKey<OrderWrite<Content>, FoundOrder>({
    keyConstraints: [KEY_CONSTRAINT],
    resultsCanChange: true,
    async findOrWrite(write, alone) {
      const row = await queue.add(write, alone)
      // Only a request that is not valid can come back without a row.
      if (!row) throw write.input as Problem
      // `is_written` says that this very request inserted the row. Otherwise the row is an earlier request's.
      if (row.is_written) return { result: pendingOrder(row, write.input as Content), replayed: false }
      return { result: row, replayed: true }
    },
  })
}

export function orderChanger(db: OrderDatabase, routine: 'close_orders' | 'redact_orders'): Writer<Change> {
  const queue = batchQueue<Change>({
    ...BY_ID,
    // A redaction rewrites every line of its order, however small its request.
    bytesOf: ({ status }) => (status === 'redacted' ? MOST_ROW_BYTES : 0),
    run(batch) {
      const requests = inLockOrder(batch.items).map(({ tenant, id, key, status, input }) =>
        input instanceof Problem ? { tenant, id } : { tenant, id, key, status, reason: input.reason },
      )
      return db.write(routine, batch, [MOST_ROW_BYTES, JSON.stringify(requests)])
    },
  })

  return oncePerKey({
    keyConstraints: [],
    resultsCanChange: true,
    async findOrWrite(change, alone) {
      const row = await queue.add(change, alone)
      if (!row || !hasHappened(change, row)) throw whyNot(change, row)
      return { result: row, replayed: !row.is_written }
    },
  })
}

const hasHappened = ({ status, key }: Change, row: OrderRow): boolean =>
  status === 'redacted' ? row.redacted_at !== null : row.status === status && row.close_key === key

function whyNot({ input, status }: Change, row: OrderRow | undefined): Error {
  if (input instanceof Problem) return input
  if (!row) return noSuchOrder()
  if (status === 'redacted' && row.status === 'pending') return orderOpen()
  if (status !== 'redacted' && row.status !== 'pending') return orderClosed(row.status, status)
  // The change is allowed, but another transaction wrote the row meanwhile, or it is too large for a batch. The next try
  // runs alone, and will make it.
  return new KeyHeld()
}
