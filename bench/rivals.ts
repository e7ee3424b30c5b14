// The servers that the service is measured against. Usage: rivals.ts redis|plain|plugin|ceiling
import { Idempotency } from '@node-idempotency/core'
import { RedisStorageAdapter } from '@node-idempotency/storage-adapter-redis'
import fastify, { type FastifyRequest } from 'fastify'
import { idempotency, type Transaction } from 'idempotent-orders/plugin'
import pg from 'pg'
import { NewOrder, Order } from '../src/orders/schemas.js'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 10 })
// Fastify's usual validation, and no logging, authentication or metrics: all less than the service does.
const app = fastify({ ajv: { customOptions: { strictSchema: false } } })
const schema = { body: NewOrder, response: { 200: Order, 201: Order } }

const tenantOf = (request: FastifyRequest): string => String(request.headers['x-tenant-id'])
const keyOf = (request: FastifyRequest): string => String(request.headers['idempotency-key'])

/** The one insert that every rival uses: prepared, and returning only what it must. */
async function insertOrder(db: Transaction, request: FastifyRequest): Promise<Order> {
  const { item, quantity, price, currency, reference } = request.body as NewOrder
  const { rows } = await db.query({
    name: 'insert',
    text: `INSERT INTO orders (tenant, idempotency_key, item, quantity, price, currency, reference)
           VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id, total_price, status, created_at`,
    values: [tenantOf(request), keyOf(request), item, quantity, price, currency, reference],
  })
  return { idempotency_key: keyOf(request), item, quantity, price, currency, reference, ...rows[0] } as Order
}

async function findOrder(request: FastifyRequest): Promise<Order | undefined> {
  const text = 'SELECT * FROM orders WHERE tenant = $1 AND idempotency_key = $2'
  return (await pool.query<Order>({ name: 'find', text, values: [tenantOf(request), keyOf(request)] })).rows[0]
}

const rivals: Record<string, () => unknown> = {
  async redis() {
    const storage = new RedisStorageAdapter({ url: process.env.REDIS_URL })
    await storage.connect()
    const keys = new Idempotency(storage, { enforceIdempotency: true })
    app.post('/orders', { schema }, async (request, reply) => {
      const { headers, method } = request
      const call = { headers, method, path: `/${tenantOf(request)}/orders`, body: request.body as NewOrder }
      const saved = await keys.onRequest(call)
      if (saved) return saved.body
      const order = await insertOrder(pool, request)
      await keys.onResponse(call, { body: order, additional: { status: 201 } })
      return reply.code(201).send(order)
    })
  },

  plain: () =>
    app.post('/orders', { schema }, async (request, reply) => {
      const earlier = await findOrder(request)
      if (earlier) return earlier
      try {
        return await reply.code(201).send(await insertOrder(pool, request))
      } catch (error) {
        if ((error as pg.DatabaseError).code !== '23505') throw error
        return reply.code(200).send(await findOrder(request))
      }
    }),

  async plugin() {
    await app.register(idempotency, { pool, scope: tenantOf })
    app.post(
      '/orders',
      app.idempotent({
        operation: 'createOrder',
        batch: process.env.BATCH === 'true',
        // Without the service's own keywords, which only the service's validator knows.
        schema: {
          ...schema,
          body: JSON.parse(
            JSON.stringify(NewOrder, (k, v: unknown) => (k.startsWith('x-') ? undefined : v)),
          ) as typeof NewOrder,
        },
        handler: async (request, tx) => ({ status: 201, body: await insertOrder(tx, request) }),
      }),
    )
  },

  ceiling: () =>
    app.post<{ Body: NewOrder }>('/orders', { schema }, (request, reply) => {
      const made = { id: 1, total_price: 0, status: 'pending', created_at: '2027-01-01T00:00:00.000Z' }
      return reply.code(201).send({ idempotency_key: keyOf(request), ...request.body, ...made })
    }),
}

await rivals[process.argv[2] ?? '']?.()
console.log(`listening at ${await app.listen({ host: '127.0.0.1', port: 0 })}`)
