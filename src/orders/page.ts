// What lists and the event feed share: pages that are bounded by size, and their cursors.
import { invalidField } from './field-errors.ts'
import type { ShownOrder } from './order.ts'

const PAGE_BYTES = 1024 * 1024
const LARGE_PAGE_BYTES = 64 * 1024

/** About an order's size in a response. `octet_length` reads a large value's header, and not the value. */
const ORDER_BYTES = `200 + octet_length(lines) * CASE line_count WHEN 1 THEN 2 ELSE 1 END
  + coalesce(octet_length(metadata), 0)
  + octet_length(to_json(concat(idempotency_key, reference, customer, cancel_reason))::text)`

const SHOWN_COLUMNS = `id, idempotency_key, status, created_at, lines, line_count, total_price, currency, reference,
  customer, metadata, closed_at, cancel_reason, redacted_at`

export interface PageRow extends ShownOrder {
  /** Whether another row follows this one, on this page or not. */
  has_more: boolean
  /** Whether this row and those before it make a large page. */
  is_large: boolean
}

/**
 * SQL for the first `limit` rows of an ordered query, or fewer once they have passed the size of a page. OFFSET keeps
 * Postgres from working each row's size out twice.
 */
export const firstPage = (rows: string, limit: number, ...moreColumns: string[]): string => `
  SELECT ${[SHOWN_COLUMNS, ...moreColumns].join()}, has_more, bytes_before + bytes > ${LARGE_PAGE_BYTES} AS is_large FROM (
    SELECT *, lead(true, 1, false) OVER earlier AS has_more, coalesce(sum(bytes) OVER earlier, 0) AS bytes_before
    FROM (SELECT *, ${ORDER_BYTES} AS bytes FROM (${rows} LIMIT ${limit + 1}) AS candidate OFFSET 0) AS sized
    WINDOW earlier AS (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
  ) AS measured
  WHERE bytes_before < ${PAGE_BYTES} LIMIT ${limit}`

export const encodeCursor = (text: string): string => Buffer.from(text).toString('base64url')

/** Returns the numbers that `form` captures in the cursor. */
export function decodeCursor(cursor: string, form: RegExp): number[] {
  const text = Buffer.from(cursor, 'base64url').toString()
  const match = encodeCursor(text) === cursor && form.exec(text)
  if (!match)
    throw invalidField('cursor', "must be an earlier page's next_cursor, with the rest of the query unchanged")
  return match.slice(1).map(Number)
}
