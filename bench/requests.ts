import { createHash } from 'node:crypto'
import type { NewOrder } from 'idempotent-orders/client'
import { asTenant } from '../test/support/service.js'
import { sql } from '../test/support/sql.js'
import type { Request } from './wrk.js'

export const TENANTS = 50

export const range = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index))

export const tenantOf = (index: number, tenants: number = TENANTS): string => `tenant-${index % tenants}`

export const usualOrder = (index: number): NewOrder => ({
  item: `Stoneware mug, pattern ${index}`,
  quantity: 1 + (index % 12),
  price: (95 + (index % 2000)) / 100,
  currency: 'GBP',
  reference: `cart-${index >> 2}`,
})

/** Random letters, which Postgres cannot compress. */
const noise = (seed: number, length: number): string =>
  createHash('shake256', { outputLength: length }).update(String(seed)).digest('base64url').slice(0, length)

export const longestOrder = (index: number): NewOrder => ({
  ...usualOrder(index),
  item: noise(index, 500),
  reference: noise(-index, 255),
})
export const longestKey = (index: number): string => `@KEY${noise(index, 255 - 36)}`

interface CreateOptions {
  key?: (index: number) => string
  order?: (index: number) => object
  headers?: (index: number) => Record<string, string>
}

/** By default: new random keys, usual orders and 50 tenants. */
export function creates(
  { key = () => '@KEY', order = usualOrder, headers = (index) => asTenant(tenantOf(index)) }: CreateOptions = {},
  count: number = 10_000,
): Request[] {
  return range(count, (index) => ({
    path: '/orders',
    headers: { ...headers(index), 'idempotency-key': key(index) },
    body: order(index),
  }))
}

/** A request about the seeded order `id`, from its tenant. With a body, it is a POST with a new key. */
export const about = (id: number, path: string, body?: object): Request => ({
  path,
  headers: { ...asTenant(tenantOf(id)), ...(body && { 'idempotency-key': '@KEY' }) },
  body,
})

export const seededKey = (id: number): string => createHash('md5').update(String(id)).digest('hex')
export const seededReference = (id: number): string => `cart-${Math.floor(id / (4 * TENANTS))}`

/** Adds orders with the ids `first` to `last`. `status` is an SQL expression of the id, `n`. */
export async function seed(
  databaseUrl: string,
  first: number,
  last: number,
  status: string = "'pending'",
): Promise<void> {
  await sql(
    databaseUrl,
    `INSERT INTO orders (tenant, idempotency_key, item, quantity, price, currency, reference, status)
     SELECT 'tenant-' || n % ${TENANTS}, md5(n::text), 'Stoneware mug, pattern ' || n, 2, 4.95, 'GBP', 'cart-' || n / ${4 * TENANTS}, ${status}
     FROM generate_series(${first}, ${last}) n`,
  )
}
