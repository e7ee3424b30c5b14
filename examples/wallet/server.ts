// Transfers between accounts, each made exactly once. See "An example" in docs/plugin.md.
import { readFileSync } from 'node:fs'
import swagger from '@fastify/swagger'
import fastify from 'fastify'
import { idempotency, migration } from 'idempotent-orders/plugin'
import pg from 'pg'
import { serveTransfers } from './transfers.ts'

declare module 'fastify' {
  interface FastifyRequest {
    accountId: string
  }
}

const app = fastify()
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
pool.on('error', (error) => console.error(error.message))
await pool.query(migration + readFileSync(new URL('schema.sql', import.meta.url), 'utf8'))

await app.register(swagger, { openapi: { openapi: '3.1.0' } })
app.get('/openapi.json', () => app.swagger())

await app.register(async (wallet) => {
  wallet.decorateRequest('accountId', '')
  wallet.addHook('onRequest', async (request, reply) => {
    const token = request.headers.authorization?.replace(/^Bearer /, '')
    const { rows } = await pool.query<{ id: string }>('SELECT id FROM accounts WHERE token = $1', [token])
    if (!rows[0]) return reply.code(401).send({ message: 'Send the bearer token of an account.' })
    request.accountId = rows[0].id
  })
  await wallet.register(idempotency, { pool, scope: (request) => request.accountId })
  serveTransfers(wallet)
})

console.log(`Wallet listening at ${await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT ?? 3001) })}`)
