import { Type, type TSchemaOptions, type Static, type TStringOptions, type TOptional, type TUnsafe } from 'typebox'
import { LONGEST_KEY } from '../plugin/key.ts'
import { PROBLEM_SCHEMA } from '../plugin/responses.ts'
import { PRICE_DECIMALS, TOTAL_LIMIT } from './money.ts'

export const MOST_LINES = 2000

const text = (maxLength: number): TStringOptions => ({ 'x-trimmed-text': true, minLength: 1, maxLength })

const optionalString = (options: TStringOptions): TOptional<TUnsafe<string | null>> =>
  Type.Optional(Type.Unsafe<string | null>({ type: ['string', 'null'], ...options }))

const oneOf = <const Value extends string>(values: Value[], options: TStringOptions): TUnsafe<Value> =>
  Type.Unsafe<Value>({ type: 'string', enum: values, ...options })

const closed = (title: string, description: string): TSchemaOptions => ({
  title,
  description,
  additionalProperties: false,
})

// Requests

const lineFields = {
  item: Type.String({ ...text(500), description: 'What is ordered. It is trimmed.', examples: ['Widget'] }),
  quantity: Type.Integer({ format: 'int32', minimum: 1, maximum: 1e9, description: 'How many.', examples: [3] }),
  price: Type.Number({
    format: 'double',
    minimum: 0,
    exclusiveMaximum: TOTAL_LIMIT,
    'x-max-decimals': PRICE_DECIMALS,
    description: `The price of one, with at most ${PRICE_DECIMALS} decimals. The order's total must be below 10^11.`,
    examples: [19.99],
  }),
}

const orderFields = {
  currency: optionalString({ pattern: '^[A-Za-z]{3}$', description: 'Three letters, in any case.', examples: ['EUR'] }),
  reference: optionalString({
    ...text(255),
    description: 'Your own cart or invoice number. It is trimmed, and need not be unique.',
    examples: ['cart-1042'],
  }),
  customer: optionalString({
    ...text(255),
    description: 'Your own id for the customer. It is trimmed.',
    examples: ['customer-17'],
  }),
  metadata: Type.Optional(
    Type.Unsafe<Record<string, string> | null>({
      type: ['object', 'null'],
      maxProperties: 50,
      propertyNames: { type: 'string', 'x-exact-text': true, minLength: 1, maxLength: 40 },
      additionalProperties: { type: 'string', 'x-exact-text': true, maxLength: 500 },
      description: 'Up to 50 names and values of your own. They are not trimmed.',
      examples: [{ payment: 'pi_1' }],
    }),
  ),
}

export const NewLine = Type.Object(
  {
    ...lineFields,
    sku: optionalString({ ...text(64), description: 'Your own code for the item. It is trimmed.', examples: ['W-1'] }),
  },
  closed('NewLine', 'One line of a new order.'),
)
export type NewLine = Static<typeof NewLine>

export const NewCart = Type.Object(
  {
    lines: Type.Array(NewLine, { minItems: 1, maxItems: MOST_LINES, description: 'They are kept in this order.' }),
    ...orderFields,
  },
  closed('NewCart', 'An order with any number of lines.'),
)

export const NewOneLineOrder = Type.Object(
  { ...lineFields, ...orderFields },
  closed('NewOneLineOrder', 'The same request as `lines` with this one line.'),
)

export type NewOrder = Static<typeof NewCart> | Static<typeof NewOneLineOrder>
export const NewOrder = Type.Unsafe<NewOrder>({
  title: 'NewOrder',
  description: 'An order, which is stored whole or not at all.',
  type: 'object',
  oneOf: [NewCart, NewOneLineOrder],
})

export const Cancellation = Type.Object(
  { reason: optionalString({ ...text(500), description: 'Why. It is trimmed.', examples: ['Out of stock'] }) },
  closed('Cancellation', 'It may be left out.'),
)

/** So that `?dry_run=true` is refused, and does not make an order. */
export const NoInput = Type.Object({}, { additionalProperties: false })

// No example: an API explorer would fill it in, and one click would close that order.
export const OrderParams = Type.Object({ id: Type.Integer({ format: 'int64', description: "The order's id." }) })

const pageFields = {
  limit: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: 1000,
      default: 100,
      description: 'The most that a page holds. It ends sooner once it has passed about 1 MiB.',
    }),
  ),
  cursor: Type.Optional(Type.String({ description: 'The `next_cursor` of the page before.' })),
}

const timeBound = (description: string): TOptional<TUnsafe<string>> =>
  Type.Optional(
    Type.Unsafe<string>({
      type: 'string',
      'x-date-or-time': true,
      description: `${description} An RFC 3339 time with an offset, or a date for its midnight in UTC.`,
    }),
  )

export const ListQuery = Type.Object(
  {
    ...pageFields,
    direction: Type.Optional(
      oneOf(['asc', 'desc'], {
        default: 'asc',
        description: 'By id, or with a time bound by `created_at` and then id.',
      }),
    ),
    status: Type.Optional(
      oneOf(['pending', 'completed', 'cancelled'], { description: 'Only orders with this status.' }),
    ),
    reference: Type.Optional(Type.String({ ...text(255), description: 'Only orders with this reference.' })),
    idempotency_key: Type.Optional(
      Type.String({ ...text(LONGEST_KEY), description: 'Only the order made by this key.' }),
    ),
    customer: Type.Optional(Type.String({ ...text(255), description: 'Only orders of this customer.' })),
    created_from: timeBound('Only orders created at or after this.'),
    created_before: timeBound('Only orders created before this.'),
  },
  { additionalProperties: false },
)
/** After validation, which fills in the defaults. */
export type ListQuery = Static<typeof ListQuery> & { limit: number }

export const EventQuery = Type.Object(pageFields, { additionalProperties: false })
export type EventQuery = Static<typeof EventQuery> & { limit: number }

// Responses

const shownLineFields = {
  item: Type.String({ description: 'What is ordered.', examples: ['Widget'] }),
  quantity: Type.Integer({ format: 'int32', description: 'How many.', examples: [3] }),
  price: Type.Number({ format: 'double', description: 'The price of one.', examples: [19.99] }),
}

const Line = Type.Object(
  {
    ...shownLineFields,
    sku: Type.Optional(Type.String({ description: 'Your code for the item.', examples: ['W-1'] })),
    total_price: Type.Number({ format: 'double', description: 'Exactly price × quantity.', examples: [59.97] }),
  },
  { title: 'Line', description: 'One line of an order.' },
)

const time = (description: string): TStringOptions => ({ format: 'date-time', description })

export const Order = Type.Object(
  {
    id: Type.Integer({ format: 'int64', description: 'Ids have gaps, and can commit out of order.', examples: [1] }),
    idempotency_key: Type.String({ description: 'The key that created it.', examples: ['checkout-1042'] }),
    ...Type.Partial(Type.Object(shownLineFields)).properties,
    lines: Type.Array(Line, { description: 'In the order in which they were sent.' }),
    total_price: Type.Number({ format: 'double', description: 'The exact sum of the lines.', examples: [59.97] }),
    // Not an enum, which would break generated clients when a value is added.
    status: Type.String({
      description: '`pending`, `completed` or `cancelled`. Later releases may add values.',
      examples: ['pending'],
    }),
    created_at: Type.String(time('In UTC.')),
    currency: Type.Optional(Type.String({ description: 'In upper case.', examples: ['EUR'] })),
    reference: Type.Optional(Type.String({ description: 'Your cart or invoice number.', examples: ['cart-1042'] })),
    customer: Type.Optional(Type.String({ description: 'Your id for the customer.', examples: ['customer-17'] })),
    metadata: Type.Optional(
      Type.Unsafe<Record<string, string>>({
        type: 'object',
        additionalProperties: { type: 'string' },
        description: 'Your own names and values.',
        examples: [{ payment: 'pi_1' }],
      }),
    ),
    closed_at: Type.Optional(Type.String(time('In UTC, once the order is closed.'))),
    cancel_reason: Type.Optional(Type.String({ description: 'If the cancel gave one.', examples: ['Out of stock'] })),
    redacted_at: Type.Optional(Type.String(time('In UTC, once the order is redacted.'))),
  },
  { title: 'Order', description: 'A stored order. It has `item`, `quantity` and `price` if it has exactly one line.' },
)

export const OrderPage = Type.Object(
  {
    data: Type.Array(Order, { description: 'The orders.' }),
    next_cursor: Type.Unsafe<string | null>({
      type: ['string', 'null'],
      description: 'Repeat the query with this as `cursor` for the next page. Only `null` means the end.',
    }),
  },
  { title: 'OrderPage', description: 'One page of orders.' },
)

const OrderEvent = Type.Object(
  {
    id: Type.String({ description: 'The same on every read. As a `cursor`, it resumes just after this event.' }),
    type: Type.String({
      description:
        '`order.created`, `order.completed`, `order.cancelled` or `order.redacted`. Later releases may add values.',
      examples: ['order.created'],
    }),
    created_at: Type.String(time('When the change was made, in UTC.')),
    order: Order,
  },
  { title: 'OrderEvent', description: 'One change, with its order as it is now.' },
)

export const EventPage = Type.Object(
  {
    data: Type.Array(OrderEvent, { description: 'The events, oldest first.' }),
    next_cursor: Type.String({ description: 'Where to ask next, even after an empty page.' }),
    has_more: Type.Boolean({ description: 'Whether later events exist already.' }),
  },
  { title: 'EventPage', description: 'One page of events.' },
)

const FieldError = Type.Object(
  {
    field: Type.String({ description: 'The field or parameter. Nested names are joined by dots.' }),
    code: Type.String({ description: 'What is wrong, such as `required`, `unknown`, `wrong-type` or `too-small`.' }),
    message: Type.String({ description: 'The rule that the field must meet.' }),
  },
  { title: 'FieldError', description: 'One invalid field.' },
)
export type FieldError = Static<typeof FieldError>

export const ProblemDetails = {
  ...PROBLEM_SCHEMA,
  properties: {
    ...PROBLEM_SCHEMA.properties,
    errors: Type.Array(FieldError, { description: 'With `validation-failed`: up to 20 fields.' }),
    order_status: Type.String({ description: 'With `order-closed`: the status of the order.' }),
  },
  examples: [
    {
      type: 'urn:idempotent-orders:problem:validation-failed',
      title: 'The request has invalid fields',
      status: 422,
      detail: 'lines.0.price must have at most 4 decimals.',
      code: 'validation-failed',
      request_id: '3f47325a-e49e-4be3-9011-81f013fd532e',
      errors: [{ field: 'lines.0.price', code: 'too-precise', message: 'must have at most 4 decimals' }],
    },
  ],
}
