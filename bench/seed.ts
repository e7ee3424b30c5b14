import { sql } from '../test/support/sql.ts'
import { TENANTS } from './requests.ts'

/** SQL expressions are of the order's number, `n`, which is its id in a table that was empty. */
interface Seeding {
  tenants?: number
  status?: string
  reference?: string
  customer?: string
  /** Keys that are spread over their index, as real ones are. They take much longer to load. */
  randomKeys?: boolean
}

const START = Date.UTC(2025, 0, 1)

export const seededKey = (id: number): string => String(id).padStart(32, '0')
/** One order a second. */
export const seededTime = (id: number): string => new Date(START + id * 1000).toISOString()

/** Adds `count` one-line orders. The closed ones closed after the last was created, in the order of their ids. */
export async function seed(databaseUrl: string, count: number, seeding: Seeding = {}): Promise<void> {
  const { tenants = TENANTS, status = "'pending'", reference = "'cart-' || n", customer = 'NULL', randomKeys } = seeding
  await sql(
    databaseUrl,
    `INSERT INTO orders (id, tenant, idempotency_key, created_at, lines, line_count, total_price, currency, reference,
       customer, status, closed_at, close_key, closed_position)
     OVERRIDING SYSTEM VALUE
     SELECT issued + n, 'tenant-' || n % ${tenants}, key, time,
       '[{"item":"Stoneware mug, pattern ' || n || '","quantity":2,"price":4.95,"total_price":9.9}]', 1, 9.9, 'GBP',
       ${reference}, ${customer}, status,
       CASE WHEN closed THEN time END, CASE WHEN closed THEN key END, CASE WHEN closed THEN issued + ${count} + n END
     FROM (SELECT coalesce(max(id), 0) AS issued FROM orders) AS so_far, generate_series(1, ${count}) AS n,
       LATERAL (SELECT ${randomKeys ? 'md5(n::text)' : "lpad(n::text, 32, '0')"} AS key,
         to_timestamp(${START / 1000} + n) AS time, ${status} AS status) AS fields,
       LATERAL (SELECT status <> 'pending' AS closed) AS state;
     SELECT setval('orders_id_seq', max(greatest(id, closed_position, redacted_position))) FROM orders`,
  )
}
