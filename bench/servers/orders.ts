// The servers that the service is measured against. Usage: orders.ts redis|plain|ceiling
import type { FastifyRequest } from 'fastify'
import pg from 'pg'
import { totalOf } from '../../src/orders/money.ts'
import { linesOf } from '../../src/orders/order.ts'
import { NewCart, NewOneLineOrder, Order, type NewOrder } from '../../src/orders/schemas.ts'
import { app, connectRedisPeer, keyOf, POOL, serve, tenantOf } from './common.ts'

const pool = new pg.Pool(POOL)
// Unlike oneOf, this checks a body only once.
const body = { type: 'object', if: { required: ['lines'] }, then: NewCart, else: NewOneLineOrder }
const schema = { body, response: { 200: Order, 201: Order } }

/** The order as the service would show it, but for what the database adds. */
function orderOf(request: FastifyRequest) {
  const sent = request.body as NewOrder
  const lines = linesOf(sent).map(({ item, sku, quantity, price }) => {
    return { item, sku, quantity, price, total_price: totalOf([{ quantity, price }]) }
  })
  const { item, quantity, price } = (lines.length === 1 && lines[0]) || {}
  const { currency, reference, customer } = sent
  return {
    id: 1,
    created_at: '2027-01-01T00:00:00.000Z',
    idempotency_key: keyOf(request),
    status: 'pending',
    total_price: totalOf(lines),
    lines,
    item,
    quantity,
    price,
    currency,
    reference,
    customer,
  }
}

/** The one insert that every rival uses: prepared, and returning only what it must. */
async function insertOrder(request: FastifyRequest): Promise<object> {
  const order = orderOf(request)
  const { idempotency_key, lines, total_price, currency, reference, customer } = order
  const { rows } = await pool.query({
    name: 'insert',
    text: `INSERT INTO orders (tenant, idempotency_key, lines, line_count, total_price, currency, reference, customer)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id, created_at`,
    values: [
      tenantOf(request),
      idempotency_key,
      JSON.stringify(lines),
      lines.length,
      total_price,
      currency,
      reference,
      customer,
    ],
  })
  return Object.assign(order, rows[0] as object)
}

async function findOrder(request: FastifyRequest): Promise<object | undefined> {
  const text = `SELECT id, idempotency_key, lines::json, total_price, status, created_at, currency, reference
                FROM orders WHERE tenant = $1 AND idempotency_key = $2`
  return (await pool.query<object>({ name: 'find', text, values: [tenantOf(request), keyOf(request)] })).rows[0]
}

await serve({
  async redis() {
    const protect = await connectRedisPeer()
    app.post('/orders', { schema }, protect(insertOrder))
  },

  plain() {
    app.post('/orders', { schema }, async (request, reply) => {
      const earlier = await findOrder(request)
      if (earlier) return earlier
      try {
        const order = await insertOrder(request)
        reply.code(201)
        return order
      } catch (error) {
        if ((error as pg.DatabaseError).code !== '23505') throw error
        return findOrder(request)
      }
    })
  },

  ceiling() {
    app.post('/orders', { schema }, (request, reply) => void reply.code(201).send(orderOf(request)))
  },
})
