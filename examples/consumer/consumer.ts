// Takes stock for each message exactly once, however often it is delivered. Standard input stands in for the queue.
import { createInterface } from 'node:readline'
import { migration, once } from 'idempotent-orders/once'
import pg from 'pg'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
pool.on('error', (error) => console.error(error.message))
await pool.query(`${migration} CREATE TABLE IF NOT EXISTS stock_moves (id serial, sku text, quantity integer)`)

for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line) as { id: string; sku: string; quantity: number }

  const { value, replayed } = await once(
    pool,
    { scope: 'shop', operation: 'takeStock', key: message.id, input: message },
    async (tx) => {
      const insert = 'INSERT INTO stock_moves (sku, quantity) VALUES ($1, $2) RETURNING id'
      const { rows } = await tx.query<{ id: number }>(insert, [message.sku, -message.quantity])
      return rows[0]!.id
    },
  )

  // Acknowledge only now. A crash before this line brings the message back, and it is then a replay.
  console.log(`${message.id} is move ${value}${replayed ? ', as before' : ''}`)
}
await pool.end()
