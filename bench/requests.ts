import type { NewOrder } from 'idempotent-orders/client'
import { asTenant } from '../test/support/service.ts'
import type { Request } from './wrk.ts'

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

interface CreateOptions {
  path?: string
  key?: (index: number) => string
  order?: (index: number) => object
  headers?: (index: number) => Record<string, string>
}

/** By default: new random keys, usual orders and 50 tenants. */
export function creates(
  {
    path = '/orders',
    key = () => '@KEY',
    order = usualOrder,
    headers = (index) => asTenant(tenantOf(index)),
  }: CreateOptions = {},
  count: number = 10_000,
): Request[] {
  return range(count, (index) => ({
    path,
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

/** The next page of a tenant's events. */
export const eventsAfter = (tenant: string, cursor: string = '', limit: number = 1000): Request => ({
  path: `/events?limit=${limit}${cursor && `&cursor=${cursor}`}`,
  headers: asTenant(tenant),
})
