// Payments through an outside provider, each charged once and recorded once. Start provider.ts beside it.
import { readFileSync } from 'node:fs'
import { eq } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/node-postgres'
import fastify from 'fastify'
import { idempotency, migration, TransactionalPool } from 'idempotent-orders/plugin'
import { servePayments } from './payments.ts'
import { customers } from './tables.ts'
import { serveWebhook } from './webhook.ts'

declare module 'fastify' {
  interface FastifyRequest {
    customer: string
  }
}

const {
  DATABASE_URL,
  PORT = 3002,
  PROVIDER_URL = 'http://127.0.0.1:3003',
  WEBHOOK_TOKEN = 'provider-token',
} = process.env

const pool = new TransactionalPool({ connectionString: DATABASE_URL, max: 10 })
pool.on('error', (error) => console.error(error.message))
await pool.query(migration + readFileSync(new URL('schema.sql', import.meta.url), 'utf8'))
const db = drizzle({ client: pool })
const app = fastify()

await app.register(async (shop) => {
  shop.decorateRequest('customer', '')
  shop.addHook('onRequest', async (request, reply) => {
    const token = request.headers.authorization?.replace(/^Bearer /, '') ?? ''
    const [customer] = await db.select().from(customers).where(eq(customers.token, token))
    if (!customer) return reply.code(401).send({ message: 'Send the bearer token of a customer.' })
    request.customer = customer.id
  })
  await shop.register(idempotency, { pool, scope: (request) => request.customer })
  servePayments(shop, db, PROVIDER_URL)
})

await app.register(async (webhooks) => {
  // A real provider signs its events. Check that here, with its SDK.
  webhooks.addHook('onRequest', async (request, reply) => {
    if (request.headers.authorization !== `Bearer ${WEBHOOK_TOKEN}`) return reply.code(401).send()
  })
  await webhooks.register(idempotency, { pool, scope: () => 'provider' })
  serveWebhook(webhooks, db)
})

console.log(`Payments listening at ${await app.listen({ host: '127.0.0.1', port: Number(PORT) })}`)
