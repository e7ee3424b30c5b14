import { OrdersError } from './error.ts'
import type { components, operations, paths } from './generated.ts'
import { pause, sendWithRetries, withDefaults, type RetryOptions } from './retry.ts'

export { OrdersError, type FieldError, type Problem } from './error.ts'
export { nodeHttp, type Transport } from './transport.ts'

export type NewOrder = components['schemas']['NewOrder']
export type NewCart = components['schemas']['NewCart']
export type NewOneLineOrder = components['schemas']['NewOneLineOrder']
export type NewLine = components['schemas']['NewLine']
export type Order = components['schemas']['Order']
export type Line = components['schemas']['Line']
export type OrderPage = components['schemas']['OrderPage']
export type OrderEvent = components['schemas']['OrderEvent']
export type EventPage = components['schemas']['EventPage']
type TimeBound = 'created_from' | 'created_before'
export type ListQuery = Omit<NonNullable<operations['listOrders']['parameters']['query']>, TimeBound> &
  Partial<Record<TimeBound, string | Date>>
export type EventQuery = NonNullable<operations['listEvents']['parameters']['query']>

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

export interface CancelOptions extends WriteOptions {
  /** Shown as the order's `cancel_reason`. */
  reason?: string
}

export interface EventOptions extends ReadOptions {
  /** Milliseconds to pause once the feed has been read to its end. Default: 500. */
  interval?: number
  /** Hears of each failure that is about to be retried, since an outage is otherwise silent. Throw to give up. */
  onRetry?: (error: OrdersError) => void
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
  cancel: (id: number, options?: CancelOptions) => Promise<WriteResult>
  /** Erases a closed order's personal data. */
  redact: (id: number, options?: WriteOptions) => Promise<WriteResult>
  get: (id: number, options?: ReadOptions) => Promise<Order>
  /** One page. */
  page: (query?: ListQuery, options?: ReadOptions) => Promise<OrderPage>
  /** Every matching order, a page at a time. */
  list: (query?: ListQuery, options?: ReadOptions) => AsyncGenerator<Order, void>
  /** Follows the feed through any outage, and ends when the signal aborts. An event's `id` is the cursor after it. */
  events: (query?: EventQuery, options?: EventOptions) => AsyncGenerator<OrderEvent, void>
}

const isOrder = ({ id }: Partial<Order>): boolean => typeof id === 'number'
const isPage = ({ data }: Partial<OrderPage>): boolean => Array.isArray(data)
const isEventPage = ({ data, next_cursor }: Partial<EventPage>): boolean => Array.isArray(data) && Boolean(next_cursor)

/** Dropping one of these for want of a value would show, or erase, all orders in place of a few. */
const IDENTIFYING_FILTERS = ['customer', 'reference', 'idempotency_key']

function queryString(query: ListQuery | EventQuery): string {
  const search = new URLSearchParams()
  for (const [name, value] of Object.entries<string | number | Date | null | undefined>(query)) {
    if (value instanceof Date) {
      if (Number.isNaN(value.getTime())) throw new TypeError(`${name} is an invalid Date`)
      search.set(name, value.toISOString())
    } else if (value !== undefined && value !== null) {
      search.set(name, String(value))
    } else if (IDENTIFYING_FILTERS.includes(name)) {
      throw new TypeError(`${name} is ${value}. Leave it out to list orders with any ${name}.`)
    }
  }
  return `?${search.toString()}`
}

/** A misspelt `key` that was ignored would give each retry a new key, and so a new order. */
function checkOptions<Options extends object>(options: Options | undefined, ...known: (keyof Options)[]): void {
  if (options === undefined) return
  const expected = `{ ${known.join(', ')} }`
  if (typeof options !== 'object' || options === null) throw new TypeError(`Options must be an object: ${expected}`)
  // Inherited names count too, which catches an AbortSignal that is passed in place of the options.
  for (const name in options) {
    if (!known.includes(name)) throw new TypeError(`Unknown option "${name}". Expected ${expected}`)
  }
}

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
  const retryPolicy = withDefaults(options)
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
    options: ReadOptions = {},
    policy = retryPolicy,
  ): Promise<Body> {
    checkOptions(options, 'signal')
    const { signal } = options
    return (await sendWithRetries({ url, init: { headers: readHeaders }, isAnswer, signal }, undefined, policy)).body
  }

  async function write(
    url: string,
    input: object,
    options: CancelOptions = {},
    ...alsoKnown: (keyof CancelOptions)[]
  ): Promise<WriteResult> {
    checkOptions(options, 'key', 'signal', ...alsoKnown)
    const { key = crypto.randomUUID(), signal } = options
    const headers = { ...writeHeaders, 'idempotency-key': keyHeader(key) }
    const init = { method: 'POST', headers, body: JSON.stringify(input) }
    const { body, response } = await sendWithRetries<Order>({ url, init, isAnswer: isOrder, signal }, key, retryPolicy)
    const has = (header: string): boolean => response.headers.get(header) !== null
    return { order: body, replayed: has('idempotent-replayed'), mismatch: has('idempotent-mismatch') }
  }

  const page: OrdersClient['page'] = async (query = {}, options) =>
    read<OrderPage>(urlOf('/orders') + queryString(query), isPage, options)

  return {
    create: (order, options) => write(urlOf('/orders'), order, options),
    complete: (id, options) => write(urlOf('/orders/{id}/complete', id), {}, options),
    cancel: (id, options) => write(urlOf('/orders/{id}/cancel', id), { reason: options?.reason }, options, 'reason'),
    redact: (id, options) => write(urlOf('/orders/{id}/redact', id), {}, options),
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
    async *events(query = {}, options = {}) {
      checkOptions(query, 'cursor', 'limit')
      checkOptions(options, 'signal', 'interval', 'onRetry')
      const { signal, interval = 500, onRetry } = options
      let { cursor } = query
      if (!(interval >= 0 && interval < 2 ** 31)) throw new TypeError('interval must be from 0 ms to 24 days')
      const policy = { ...retryPolicy, neverGivesUp: true, onRetry }
      try {
        for (;;) {
          const page = await read<EventPage>(
            urlOf('/events') + queryString({ ...query, cursor }),
            isEventPage,
            { signal },
            policy,
          )
          for (const event of page.data) {
            if (signal?.aborted) return
            yield event
          }
          cursor = page.next_cursor
          // An empty page can have more behind it, while an open write holds the feed back.
          if (!page.has_more || page.data.length === 0) await pause(interval, signal)
        }
      } catch (error) {
        if (!signal?.aborted) throw error
      }
    },
  }
}
