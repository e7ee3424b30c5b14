// An order's three forms: what a caller sends, what is stored, and what is shown.
import { totalOf, type Amount } from './money.ts'
import type { NewLine, NewOrder } from './schemas.ts'

/** What a caller asks for, in the one form that all equal requests share. */
export interface Content {
  /** JSON, which is written once and then stored, compared and shown as it is. */
  lines: string
  line_count: number
  total_price: string
  currency: string | null
  reference: string | null
  customer: string | null
  /** JSON, likewise. */
  metadata: string | null
}

export interface StoredOrder extends Content {
  id: string
  idempotency_key: string
  status: string
  created_at: string
  closed_at: string | null
  close_key: string | null
  cancel_reason: string | null
  redacted_at: string | null
}

export type ShownOrder = Omit<StoredOrder, 'close_key'>

/** In a batch's answer, a large order has neither its lines nor its metadata. */
export interface FoundOrder extends Omit<StoredOrder, 'lines'> {
  lines: string | null
}

/** The SQL type `order_row`. */
export interface OrderRow extends FoundOrder {
  is_written: boolean
  tenant: string
}

export const linesOf = (order: NewOrder): NewLine[] => ('lines' in order ? order.lines : [order])

export function contentOf(order: NewOrder): Content {
  const lines = linesOf(order)
  return {
    lines: JSON.stringify(lines.map(shownLine)),
    line_count: lines.length,
    total_price: String(totalOf(lines)),
    currency: order.currency?.toUpperCase() ?? null,
    reference: order.reference ?? null,
    customer: order.customer ?? null,
    metadata: order.metadata ? sortedJson(order.metadata) : null,
  }
}

function shownLine(line: NewLine): object {
  const { item, sku, quantity, price } = line
  return { item, sku: sku ?? undefined, quantity, price, total_price: totalOf([line]) }
}

function sortedJson(metadata: Record<string, string>): string | null {
  const names = Object.keys(metadata).sort()
  return names.length > 0 ? JSON.stringify(metadata, names) : null
}

/** Whether a request to create an order means the same as the one that did, as far as a redaction lets us tell. */
export function isSameContent(sent: Content, stored: StoredOrder): boolean {
  if (sent.currency !== stored.currency) return false
  if (stored.redacted_at) return amountsIn(sent.lines) === amountsIn(stored.lines)
  return (
    sent.lines === stored.lines &&
    sent.reference === stored.reference &&
    sent.customer === stored.customer &&
    sent.metadata === stored.metadata
  )
}

const amountsIn = (lines: string): string => JSON.stringify(JSON.parse(lines) as Amount[], ['quantity', 'price'])

/** An order as its creation was answered. */
export function pendingOrder(
  row: Pick<OrderRow, 'id' | 'idempotency_key' | 'created_at'>,
  content: Content,
): StoredOrder {
  return {
    id: row.id,
    idempotency_key: row.idempotency_key,
    status: 'pending',
    created_at: row.created_at,
    lines: content.lines,
    line_count: content.line_count,
    total_price: content.total_price,
    currency: content.currency,
    reference: content.reference,
    customer: content.customer,
    metadata: content.metadata,
    closed_at: null,
    close_key: null,
    cancel_reason: null,
    redacted_at: null,
  }
}

/** The `Order` of the API. A serializer would have to parse the stored JSON, only to write it out again. */
export function orderJson(order: ShownOrder): string {
  return (
    `{"id":${order.id}${textField('idempotency_key', order.idempotency_key)}` +
    (order.line_count === 1 ? onlyLineFields(order.lines) : '') +
    `,"lines":${order.lines},"total_price":${order.total_price}` +
    `,"status":"${order.status}","created_at":"${order.created_at}"` +
    textField('currency', order.currency) +
    textField('reference', order.reference) +
    textField('customer', order.customer) +
    (order.metadata === null ? '' : `,"metadata":${order.metadata}`) +
    textField('closed_at', order.closed_at) +
    textField('cancel_reason', order.cancel_reason) +
    textField('redacted_at', order.redacted_at) +
    '}'
  )
}

const textField = (name: string, text: string | null): string =>
  text === null ? '' : `,"${name}":${JSON.stringify(text)}`

/** Cuts the item, quantity and price out of the stored line. No text can hold these marks, since its quotes are escaped. */
function onlyLineFields(lines: string): string {
  const amounts = lines.lastIndexOf(',"quantity":')
  const sku = lines.indexOf(',"sku":')
  return `,${lines.slice('[{'.length, sku < 0 ? amounts : sku)}${lines.slice(amounts, lines.lastIndexOf(',"total_price":'))}`
}
