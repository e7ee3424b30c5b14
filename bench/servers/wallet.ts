// The same two routes under each kind of protection. Usage: wallet.ts redis|plugin|batch|once|dbos
import { Type, type Static } from 'typebox'
import type { FastifyRequest } from 'fastify'
import { once, TransactionalPool } from 'idempotent-orders/once'
import { idempotency } from 'idempotent-orders/plugin'
import pg from 'pg'
import { app, connectRedisPeer, keyOf, POOL, serve, tenantOf } from './common.ts'

const NewTransfer = Type.Object({ from: Type.Integer(), to: Type.Integer(), amount: Type.Integer({ minimum: 1 }) })
const Transfer = Type.Object({ id: Type.Integer(), ...NewTransfer.properties })
const schema = { body: NewTransfer, response: { 200: Transfer, 201: Transfer } }

type NewTransfer = Static<typeof NewTransfer>
type Transfer = Static<typeof Transfer>
type Database = { query: (query: pg.QueryConfig) => Promise<pg.QueryResult> }
type Operation = (db: Database, input: NewTransfer) => Promise<Transfer>

const insert: Operation = async (db, { from, to, amount }) => {
  const text = 'INSERT INTO transfers (sender, recipient, amount) VALUES ($1, $2, $3) RETURNING id'
  const { rows } = await db.query({ name: 'insert', text, values: [from, to, amount] })
  return { id: (rows[0] as Transfer).id, from, to, amount }
}

const transfer: Operation = async (db, { from, to, amount }) => {
  await db.query({
    name: 'lock',
    text: 'SELECT id, balance FROM accounts WHERE id IN ($1, $2) ORDER BY id FOR NO KEY UPDATE',
    values: [from, to],
  })
  await db.query({
    name: 'move',
    text: 'UPDATE accounts SET balance = balance + CASE id WHEN $1 THEN -$3::int ELSE $3 END WHERE id IN ($1, $2)',
    values: [from, to, amount],
  })
  await db.query({
    name: 'notify',
    text: 'INSERT INTO outbox (recipient, message) VALUES ($1, $2)',
    values: [to, `${from} sent you ${amount}.`],
  })
  return insert(db, { from, to, amount })
}

const operations = Object.entries({ insert, transfer })
const inputOf = (request: FastifyRequest): NewTransfer => request.body as NewTransfer

async function inTransaction(pool: pg.Pool, operation: Operation, input: NewTransfer): Promise<Transfer> {
  const client = await pool.connect()
  try {
    await client.query('BEGIN')
    const result = await operation(client, input)
    await client.query('COMMIT')
    client.release()
    return result
  } catch (error) {
    client.release(true)
    throw error
  }
}

await serve({
  async redis() {
    const [pool, protect] = [new pg.Pool(POOL), await connectRedisPeer()]
    // A single statement needs no transaction, so the peer pays for none.
    app.post(
      '/insert',
      { schema },
      protect((request) => insert(pool, inputOf(request))),
    )
    app.post(
      '/transfer',
      { schema },
      protect((request) => inTransaction(pool, transfer, inputOf(request))),
    )
  },

  async plugin() {
    const pool = new TransactionalPool(POOL)
    await app.register(idempotency, { pool, scope: tenantOf })
    for (const [operation, run] of operations) {
      app.post(`/${operation}`, { schema, config: { idempotent: { operation } } }, (request, reply) => {
        reply.code(201)
        return run(pool, inputOf(request))
      })
    }
  },

  async batch() {
    await app.register(idempotency, { pool: new pg.Pool(POOL), scope: tenantOf })
    for (const [operation, run] of operations) {
      app.post(
        `/${operation}`,
        app.idempotent({
          operation,
          schema,
          batch: true,
          handler: async ({ body }, tx) => ({ status: 201, body: await run(tx, body) }),
        }),
      )
    }
  },

  once() {
    const pool = new pg.Pool(POOL)
    for (const [operation, run] of operations) {
      app.post(`/${operation}`, { schema }, async (request, reply) => {
        const call = { scope: tenantOf(request), operation, key: keyOf(request), input: inputOf(request) }
        const { value, replayed } = await once(pool, call, (tx) => run(tx, call.input))
        reply.code(replayed ? 200 : 201)
        return value
      })
    }
  },

  async dbos() {
    const { DBOS } = await import('@dbos-inc/dbos-sdk')
    const { DrizzleDataSource } = await import('@dbos-inc/drizzle-datasource')
    const source = new DrizzleDataSource('wallet', POOL)
    // The connection under Drizzle's transaction, so that DBOS runs the same prepared statements as the others.
    const connection = (): Database => (source.client as unknown as { session: { client: Database } }).session.client
    for (const [name, run] of operations) {
      const step = source.registerTransaction((input: NewTransfer) => run(connection(), input), { name: `${name}Step` })
      const workflow = DBOS.registerWorkflow((input: NewTransfer) => step(input), { name })
      app.post(`/${name}`, { schema }, (request, reply) => {
        // A workflow does not say whether it was replayed.
        reply.code(201)
        return DBOS.withNextWorkflowID(`${tenantOf(request)} ${keyOf(request)}`, () => workflow(inputOf(request)))
      })
    }
    // With no admin server, telemetry or Conductor key, it talks to this database alone.
    DBOS.setConfig({
      name: 'wallet',
      systemDatabaseUrl: POOL.connectionString,
      runAdminServer: false,
      enableOTLP: false,
    })
    await DBOS.launch()
  },
})
