import { literal } from '../postgres/statements.ts'
import type { Caller, OrderDatabase } from './database.ts'
import { orderJson } from './order.ts'
import { decodeCursor, encodeCursor, firstPage, type PageRow } from './page.ts'
import type { ListQuery } from './schemas.ts'
import { parseTime } from './time.ts'

const ID_CURSOR = /^after:([1-9]\d{0,14})$/
const TIME_CURSOR = /^after:([1-9]\d{0,14}):(\d{1,15})$/
const LONGEST_STRIDE = 16_384

/** A range of one column, which has an index on (tenant, column, id). Its ends are SQL, and are part of it. */
interface Filter {
  column: string
  low: string
  high: string
}

/** Where an order stands in every index. Its time is in milliseconds. */
interface Place {
  id: number
  time?: number
}

const sqlTime = (milliseconds: number): string => `to_timestamp(${milliseconds} / 1000.0)::timestamptz(3)`

function filtersOf(query: ListQuery): Filter[] {
  const filters = (['idempotency_key', 'reference', 'customer', 'status'] as const).flatMap((column): Filter[] => {
    const value = query[column]
    return value === undefined ? [] : [{ column, low: literal(value), high: literal(value) }]
  })
  const { created_from: from, created_before: before } = query
  if (!from && !before) return filters
  const low = from ? sqlTime(parseTime(from)) : "'-infinity'"
  const high = before ? sqlTime(parseTime(before) - 1) : "'infinity'"
  return [...filters, { column: 'created_at', low, high }]
}

/** The SQL for one page of a list, through whichever index is asked for. */
class Listing {
  readonly filters: Filter[]
  readonly isByTime: boolean
  readonly #tenant: string
  readonly #isAscending: boolean
  readonly #cursor?: Place

  constructor(tenant: string, query: ListQuery) {
    this.filters = filtersOf(query)
    this.isByTime = this.filters.some(({ column }) => column === 'created_at')
    this.#tenant = literal(tenant)
    this.#isAscending = query.direction === 'asc'
    if (!query.cursor) return
    const [id = 0, time] = decodeCursor(query.cursor, this.isByTime ? TIME_CURSOR : ID_CURSOR)
    this.#cursor = { id, time }
  }

  /** Whether the filter's index has the page's order. If not, all its matches must be read and then sorted. */
  isInPageOrder(filter?: Filter): boolean {
    return this.isByTime === (filter?.column === 'created_at')
  }

  /** The orders in a filter's index, or else in the primary key. `create_orders` explains why there is no `=`. */
  scan(filter?: Filter, after = this.isInPageOrder(filter) ? this.#cursor : undefined): string {
    const orders = `SELECT * FROM orders WHERE tenant = ${this.#tenant}`
    if (!filter) return `${orders} AND ${this.#beyond('id', this.#idOf(after))} ${this.#orderBy('id')}`

    const { column, low, high } = filter
    const [first, end] = this.#isAscending ? [low, `<= ${high}`] : [high, `>= ${low}`]
    const start = column === 'created_at' && after?.time !== undefined ? sqlTime(after.time) : first
    // The key's index has no id, since a key has only one order.
    const order = column === 'idempotency_key' ? this.#orderBy(column) : this.#orderBy(column, 'id')
    return `${orders} AND ${this.#beyond(`${column}, id`, `${start}, ${this.#idOf(after)}`)} AND ${column} ${end} ${order}`
  }

  /** The condition that an order `o` belongs on this page or a later one. */
  get matches(): string {
    const conditions = this.filters.map(({ column, low, high }) => `o.${column} BETWEEN ${low} AND ${high}`)
    const { id, time } = this.#cursor ?? {}
    if (time !== undefined) conditions.push(this.#beyond('o.created_at, o.id', `${sqlTime(time)}, ${id}`))
    return conditions.join(' AND ') || 'true'
  }

  page(filter: Filter | undefined, limit: number): string {
    // OFFSET keeps the other filters out of the scan, where they would tempt the planner.
    const rows = `SELECT shown.* FROM (${this.scan(filter)} OFFSET 0) AS o, to_order_row(o) AS shown WHERE ${this.matches}`
    return firstPage(this.isInPageOrder(filter) ? rows : `${rows} ${this.#orderBy('o.created_at', 'o.id')}`, limit)
  }

  #idOf(place?: Place): string {
    return `${place?.id ?? (this.#isAscending ? 0 : Number.MAX_SAFE_INTEGER)}::bigint`
  }

  #beyond(columns: string, values: string): string {
    return `(${columns}) ${this.#isAscending ? '>' : '<'} (${values})`
  }

  #orderBy(...columns: string[]): string {
    return `ORDER BY ${columns.map((column) => (this.#isAscending ? column : `${column} DESC`)).join()}`
  }
}

/**
 * Statistics cannot say which filter is the rare one for this tenant and these values. So the filters' indexes race,
 * a stride at a time, and the winner is the first to end or to fill a page.
 */
async function fastestFilter(
  db: OrderDatabase,
  caller: Caller,
  listing: Listing,
  limit: number,
): Promise<Filter | undefined> {
  const { filters } = listing
  if (filters.length < 2 || filters[0]?.column === 'idempotency_key') return filters[0]

  const runners = filters.map((filter) => ({ filter, matches: 0, after: undefined as Place | undefined }))
  for (let stride = 2 * limit + 50; ; stride = Math.min(2 * stride, LONGEST_STRIDE)) {
    for (const runner of runners) {
      const [{ matches, id, time }] = (await db.read(
        caller,
        `SELECT count(*) FILTER (WHERE ${listing.matches})::integer AS matches,
          (array_agg(id))[${stride}]::float8 AS id,
          (extract(epoch FROM (array_agg(created_at))[${stride}]) * 1000)::float8 AS time
        FROM (${listing.scan(runner.filter, runner.after)} LIMIT ${stride}) AS o`,
      )) as [{ matches: number; id: number | null; time: number }]
      runner.matches += matches
      if (id === null || (runner.matches > limit && listing.isInPageOrder(runner.filter))) return runner.filter
      runner.after = { id, time }
    }
  }
}

/** Returns an `OrderPage` as JSON. */
export async function listOrders(db: OrderDatabase, caller: Caller, query: ListQuery): Promise<string> {
  const listing = new Listing(caller.tenant, query)
  const filter = await fastestFilter(db, caller, listing, query.limit)
  const rows = await db.readPage<PageRow>(caller, listing.page(filter, query.limit))

  const last = rows.at(-1)
  const time = last && listing.isByTime ? `:${Date.parse(last.created_at)}` : ''
  const cursor = last?.has_more ? encodeCursor(`after:${last.id}${time}`) : null
  return `{"data":[${rows.map(orderJson).join()}],"next_cursor":${JSON.stringify(cursor)}}`
}
