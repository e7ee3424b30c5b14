import { DatabaseUnavailable } from '../postgres/errors.ts'
import { literal } from '../postgres/statements.ts'
import { batchQueue, BY_ID, MOST_ROW_BYTES } from './batches.ts'
import { callerOf, type Caller, type OrderDatabase } from './database.ts'
import type { FoundOrder, OrderRow, StoredOrder } from './order.ts'

interface Wanted {
  tenant: string
  id: number | string
}

export interface OrderLookup {
  get: (caller: Caller, id: number) => Promise<StoredOrder | undefined>
  /**
   * Reads a large order again, on its own and in its tenant's turn. Many small requests can each ask for one, and
   * answering them all at once would hold up every other tenant.
   */
  whole: (caller: Caller, order: FoundOrder) => StoredOrder | Promise<StoredOrder>
}

/** Reads orders by id. Concurrent requests share a round trip. */
export function orderLookup(db: OrderDatabase): OrderLookup {
  function read(caller: Caller, wanted: Wanted[], mostBytes: number | 'NULL'): Promise<OrderRow[]> {
    const requests = literal(JSON.stringify(wanted.map(({ tenant, id }) => ({ tenant, id }))))
    return db.read(caller, `SELECT * FROM get_orders(${mostBytes}, ${requests})`)
  }
  const queue = batchQueue<Caller & Wanted>({
    ...BY_ID,
    run: (batch) => read(callerOf(batch), batch.items, MOST_ROW_BYTES),
  })

  async function readAlone(caller: Caller, id: string): Promise<StoredOrder> {
    const [row] = await read(caller, [{ tenant: caller.tenant, id }], 'NULL')
    if (!row) throw new DatabaseUnavailable(new Error(`order ${id} was deleted while it was being read`))
    return row as StoredOrder
  }

  const whole: OrderLookup['whole'] = (caller, order) =>
    order.lines === null || order.lines.length + (order.metadata?.length ?? 0) > MOST_ROW_BYTES
      ? readAlone(caller, order.id)
      : (order as StoredOrder)

  return {
    whole,
    async get(caller, id) {
      const row = await queue.add({ tenant: caller.tenant, deadline: caller.deadline, id })
      return row && whole(caller, row)
    },
  }
}
