import { validationFailed } from '../http/field-errors.js'
import type { Problem } from '../http/problem.js'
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

/** A row of `orders`, as Postgres writes it in JSON. */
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

export function toOrder(row: OrderRow): Order {
  return {
    id: row.id,
    idempotency_key: row.idempotency_key,
    item: row.item,
    quantity: row.quantity,
    price: row.price,
    total_price: totalOf(row.price, row.quantity),
    currency: row.currency ?? undefined,
    reference: row.reference ?? undefined,
    status: row.status,
    created_at: inUtc(row.created_at),
    closed_at: row.closed_at === null ? undefined : inUtc(row.closed_at),
  }
}

const inUtc = (time: string): string => new Date(time).toISOString()

export const locationOf = (basePath: string, id: number): string => `${basePath}/orders/${id}`
