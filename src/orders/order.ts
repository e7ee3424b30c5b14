import { validationFailed } from '../plugin/field-errors.js'
import type { Problem } from '../plugin/problem.js'
import { TOTAL_LIMIT, totalOf } from './money.js'
import type { NewOrder, Order } from './schemas.js'

/** What a caller asks for, in the one form that all equal requests share. */
export interface OrderLine {
  item: string
  quantity: number
  price: number
  currency: string | null
  reference: string | null
}

/** A row of `orders`, as the SQL function `order_json` gives it. */
export interface OrderRow extends OrderLine {
  id: number
  idempotency_key: string
  status: string
  created_at: string
  closed_at: string | null
}

export function lineOf({ item, quantity, price, currency, reference }: NewOrder): OrderLine {
  // Adding zero turns -0 into 0.
  return { item, quantity, price: price + 0, currency: currency?.toUpperCase() ?? null, reference: reference ?? null }
}

export function totalProblem({ price, quantity }: NewOrder): Problem | undefined {
  if (totalOf(price, quantity) < TOTAL_LIMIT) return undefined
  const message = `must be below ${TOTAL_LIMIT}: lower the price or the quantity`
  return validationFailed([{ field: 'total_price', code: 'too-large', message }])
}

/** An order as its creation was answered. */
export function pendingOrder(id: number, key: string, line: OrderLine, createdAt: string): Order {
  return {
    id,
    idempotency_key: key,
    item: line.item,
    quantity: line.quantity,
    price: line.price,
    total_price: totalOf(line.price, line.quantity),
    currency: line.currency ?? undefined,
    reference: line.reference ?? undefined,
    status: 'pending',
    created_at: createdAt,
    closed_at: undefined,
  }
}

/** An order as it is now. */
export function toOrder(row: OrderRow): Order {
  const order = pendingOrder(row.id, row.idempotency_key, row, row.created_at)
  order.status = row.status
  order.closed_at = row.closed_at ?? undefined
  return order
}

export const locationOf = (basePath: string, id: number): string => `${basePath}/orders/${id}`
