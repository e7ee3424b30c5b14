import { Type, type Static, type StringOptions, type TOptional, type TUnsafe } from '@sinclair/typebox'
import { LONGEST_KEY } from '../plugin/key.js'
import { PRICE_DECIMALS, TOTAL_LIMIT } from './money.js'

const text = (maxLength: number): StringOptions => ({ 'x-trimmed-text': true, minLength: 1, maxLength })

const optionalString = (options: StringOptions): TOptional<TUnsafe<string | null>> =>
  Type.Optional(Type.Unsafe<string | null>({ type: ['string', 'null'], ...options }))

const oneOf = <const Value extends string>(values: Value[], options: StringOptions): TUnsafe<Value> =>
  Type.Unsafe<Value>({ type: 'string', enum: values, ...options })

export const NewOrder = Type.Object(
  {
    item: Type.String({ ...text(500), description: 'What is ordered. It is trimmed.', examples: ['Widget'] }),
    quantity: Type.Integer({ format: 'int32', minimum: 1, maximum: 1e9, description: 'How many.', examples: [3] }),
    price: Type.Number({
      format: 'double',
      minimum: 0,
      exclusiveMaximum: TOTAL_LIMIT,
      'x-max-decimals': PRICE_DECIMALS,
      description: `The price of one, with at most ${PRICE_DECIMALS} decimals. Times the quantity, it must be below 10^11.`,
      examples: [19.99],
    }),
    currency: optionalString({
      pattern: '^[A-Za-z]{3}$',
      description: 'Three letters, in any case.',
      examples: ['EUR'],
    }),
    reference: optionalString({
      ...text(255),
      description: 'Your own cart or invoice number. It is trimmed, and need not be unique.',
      examples: ['cart-1042'],
    }),
  },
  { title: 'NewOrder', description: 'One line of a cart.', additionalProperties: false },
)
export type NewOrder = Static<typeof NewOrder>

const orderId = { format: 'int64', description: 'Ids have gaps, and can commit out of order.', examples: [1] }

export const Order = Type.Object(
  {
    id: Type.Integer(orderId),
    idempotency_key: Type.String({ description: 'The key that created it.', examples: ['checkout-1042-line-1'] }),
    item: Type.String({ description: 'What is ordered.', examples: ['Widget'] }),
    quantity: Type.Integer({ format: 'int32', description: 'How many.', examples: [3] }),
    price: Type.Number({ format: 'double', description: 'The price of one.', examples: [19.99] }),
    total_price: Type.Number({ format: 'double', description: 'Exactly price × quantity.', examples: [59.97] }),
    currency: Type.Optional(Type.String({ description: 'In upper case.', examples: ['EUR'] })),
    reference: Type.Optional(Type.String({ description: 'Your cart or invoice number.', examples: ['cart-1042'] })),
    // Not an enum, which would break generated clients when a value is added.
    status: Type.String({
      description: '`pending`, `completed` or `cancelled`. Later releases may add values.',
      examples: ['pending'],
    }),
    created_at: Type.String({ format: 'date-time', description: 'In UTC.' }),
    closed_at: Type.Optional(Type.String({ format: 'date-time', description: 'In UTC, once the order is closed.' })),
  },
  { title: 'Order', description: 'A stored order.' },
)
export type Order = Static<typeof Order>

export const OrderPage = Type.Object(
  {
    data: Type.Array(Order, { description: 'The orders, by id.' }),
    next_cursor: Type.Unsafe<string | null>({
      type: ['string', 'null'],
      description: 'Repeat the query with this as `cursor` for the next page. `null` on the last page.',
    }),
  },
  { title: 'OrderPage', description: 'One page of orders.' },
)
export type OrderPage = Static<typeof OrderPage>

export const OrderParams = Type.Object({ id: Type.Integer({ ...orderId, description: "The order's id." }) })

export const ListQuery = Type.Object(
  {
    limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000, default: 100, description: 'Orders on a page.' })),
    cursor: Type.Optional(Type.String({ description: 'The `next_cursor` of the page before.' })),
    direction: Type.Optional(oneOf(['asc', 'desc'], { default: 'asc', description: 'The order of ids.' })),
    status: Type.Optional(
      oneOf(['pending', 'completed', 'cancelled'], { description: 'Only orders with this status.' }),
    ),
    reference: Type.Optional(Type.String({ ...text(255), description: 'Only orders with this reference.' })),
    idempotency_key: Type.Optional(
      Type.String({ ...text(LONGEST_KEY), description: 'Only the order made by this key.' }),
    ),
  },
  { additionalProperties: false },
)
/** After validation, which fills in the defaults. */
export type ListQuery = Static<typeof ListQuery> & Required<Pick<Static<typeof ListQuery>, 'limit' | 'direction'>>

/** So that `?dry_run=true` is refused, and does not make an order. */
export const NoQuery = Type.Object({}, { additionalProperties: false })
