import { OrdersError } from './error.js'
import type { components, operations, paths } from './generated.js'
import { sendWithRetries, withDefaults, type RetryOptions } from './retry.js'

export { OrdersError, type FieldError, type Problem } from './error.js'
export { nodeHttp, type Transport } from './transport.js'

export type NewOrder = components['schemas']['NewOrder']
export type Order = components['schemas']['Order']
export type OrderPage = components['schemas']['OrderPage']
export type ListQuery = NonNullable<operations['listOrders']['parameters']['query']>

export interface ClientOptions extends RetryOptions {
  /** The service's address, with its base path if it has one. */
  baseUrl: string
  /** The gateway's bearer token. It opens the whole tenant, so keep it on your servers. */
  token?: string
  /** Whether a key that was first used with other input is an error. Default: `true`. */
  strict?: boolean
}

export interface ReadOptions {
  signal?: AbortSignal
}

export interface WriteOptions extends ReadOptions {
  /** Store it before the call. The default, a new UUID, covers this call's retries but not your crash. */
  key?: string
}

export interface WriteResult {
  order: Order
  /** The key had been used before, perhaps by an earlier attempt of this same call. */
  replayed: boolean
  /** It had been used with other input. Only without `strict`. */
  mismatch: boolean
}

export interface OrdersClient {
  create: (order: NewOrder, options?: WriteOptions) => Promise<WriteResult>
  complete: (id: number, options?: WriteOptions) => Promise<WriteResult>
  cancel: (id: number, options?: WriteOptions) => Promise<WriteResult>
  get: (id: number, options?: ReadOptions) => Promise<Order>
  /** One page. */
  page: (query?: ListQuery, options?: ReadOptions) => Promise<OrderPage>
  /** Every matching order, a page at a time. */
  list: (query?: ListQuery, options?: ReadOptions) => AsyncGenerator<Order, void>
}

const isOrder = ({ id }: Partial<Order>): boolean => typeof id === 'number'
const isPage = ({ data }: Partial<OrderPage>): boolean => Array.isArray(data)

/** The quoted form carries any printable key as it is, commas and quotes included. */
function keyHeader(key: string): string {
  if (/^[\x20-\x7e]*$/.test(key)) return `"${String(key).replace(/["\\]/g, '\\$&')}"`
  throw new OrdersError({ code: 'invalid-idempotency-key', message: 'The key must be printable ASCII.' }, key, false)
}

export function createClient({ baseUrl, token, strict = true, ...options }: ClientOptions): OrdersClient {
  // Checked once here, so that a bad address or token is not retried as a network error.
  if (!/^https?:\/\/[^@?#]+$/i.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw new TypeError('baseUrl must be an http:// or https:// URL with no password or query')
  }
  if (token && !/^[\x20-\x7e]*$/.test(token.trim())) throw new TypeError('token must be printable ASCII')
  const retryOptions = withDefaults(options)
  const root = baseUrl.replace(/\/+$/, '')
  const readHeaders: Record<string, string> = token ? { authorization: `Bearer ${token.trim()}` } : {}
  const writeHeaders = {
    ...readHeaders,
    'content-type': 'application/json',
    ...(strict && { prefer: 'handling=strict' }),
  }

  const urlOf = (path: keyof paths, id?: number): string => root + path.replace('{id}', encodeURIComponent(String(id)))

  async function read<Body>(
    url: string,
    isAnswer: (body: Partial<Body>) => boolean,
    { signal }: ReadOptions = {},
  ): Promise<Body> {
    return (await sendWithRetries({ url, init: { headers: readHeaders }, isAnswer, signal }, undefined, retryOptions))
      .body
  }

  async function write(
    url: string,
    input: object,
    { key = crypto.randomUUID(), signal }: WriteOptions = {},
  ): Promise<WriteResult> {
    const headers = { ...writeHeaders, 'idempotency-key': keyHeader(key) }
    const init = { method: 'POST', headers, body: JSON.stringify(input) }
    const { body, response } = await sendWithRetries<Order>({ url, init, isAnswer: isOrder, signal }, key, retryOptions)
    const has = (header: string): boolean => response.headers.get(header) !== null
    return { order: body, replayed: has('idempotent-replayed'), mismatch: has('idempotent-mismatch') }
  }

  const page: OrdersClient['page'] = (query = {}, options) => {
    const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null)
    const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))
    return read<OrderPage>(`${urlOf('/orders')}?${search.toString()}`, isPage, options)
  }

  return {
    create: (order, options) => write(urlOf('/orders'), order, options),
    complete: (id, options) => write(urlOf('/orders/{id}/complete', id), {}, options),
    cancel: (id, options) => write(urlOf('/orders/{id}/cancel', id), {}, options),
    get: (id, options) => read<Order>(urlOf('/orders/{id}', id), isOrder, options),
    page,
    async *list(query = {}, options) {
      let { cursor } = query
      do {
        const { data, next_cursor } = await page({ ...query, cursor }, options)
        yield* data
        cursor = next_cursor ?? undefined
      } while (cursor)
    },
  }
}
