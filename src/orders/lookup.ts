import { DatabaseUnavailable } from '../postgres/errors.js'
import { literal } from '../postgres/statements.js'
import { batchQueue, BY_ID, mostRowBytes } from './batches.js'
import { callerOf, type Caller, type OrderDatabase } from './database.js'
import type { OrderRow, StoredOrder } from './order.js'

export interface OrderLookup {
  get: (caller: Caller, id: number) => Promise<StoredOrder | undefined>
  /** Reads the order again if its batch found it too large to bring along. */
  whole: (caller: Caller, row: OrderRow) => StoredOrder | Promise<StoredOrder>
}

/** Reads orders by id. Concurrent requests share a round trip. */
export function orderLookup(db: OrderDatabase): OrderLookup {
  const queue = batchQueue<Caller & { id: number }>({
    ...BY_ID,
    run(batch) {
      const requests = literal(JSON.stringify(batch.items.map(({ tenant, id }) => ({ tenant, id }))))
      return db.read(callerOf(batch), `SELECT * FROM get_orders(${mostRowBytes(batch)}, ${requests})`)
    },
  })

  async function readAlone({ tenant, deadline }: Caller, id: number): Promise<StoredOrder> {
    const row = await queue.add({ tenant, deadline, id }, true)
    if (!row) throw new DatabaseUnavailable(new Error(`order ${id} was deleted while it was being read`))
    return row as StoredOrder
  }

  const whole: OrderLookup['whole'] = (caller, row) =>
    row.lines === null ? readAlone(caller, Number(row.id)) : (row as StoredOrder)

  return {
    whole,
    async get(caller, id) {
      const row = await queue.add({ tenant: caller.tenant, deadline: caller.deadline, id })
      return row && whole(caller, row)
    },
  }
}
