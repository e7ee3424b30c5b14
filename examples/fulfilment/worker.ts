// Ships each order once, and never a cancelled one. Run any number of copies on the warehouse's own database, at
// DATABASE_URL, and kill them at any moment. A copy that meets an error exits, and is safe to start again.
import { readFileSync } from 'node:fs'
import { createClient, OrdersError, type Order } from 'idempotent-orders/client'
import { migration, once } from 'idempotent-orders/once'
import pg from 'pg'

const orders = createClient({
  baseUrl: process.env.ORDERS_URL ?? 'http://127.0.0.1:3000',
  token: process.env.ORDERS_TOKEN,
})
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
pool.on('error', (error) => console.error(error.message))
await pool.query(migration + readFileSync(new URL('schema.sql', import.meta.url), 'utf8'))

async function ship({ id, lines }: Order): Promise<void> {
  // Completing comes first, since it settles the race with a cancel: an order closes only once. Every copy uses
  // the same key, so one that follows a crash gets a replay, and goes on to the label that may be missing.
  // No other program may use this key: its orders would be replays here too, and would ship a second time.
  try {
    await orders.complete(id, { key: `label-${id}` })
  } catch (error) {
    if (error instanceof OrdersError && error.code === 'order-closed') return
    throw error
  }

  const contents = lines.map(({ quantity, item }) => `${quantity} × ${item}`).join('\n')
  const { replayed } = await once(pool, { scope: 'warehouse', operation: 'ship', key: String(id) }, async (tx) => {
    await tx.query('INSERT INTO labels (order_id, contents) VALUES ($1, $2)', [id, contents])
  })
  if (!replayed) console.log(`Shipped order ${id}`)
}

const { rows } = await pool.query<{ cursor: string }>("SELECT cursor FROM feed_cursors WHERE reader = 'fulfilment'")

for await (const event of orders.events(
  { cursor: rows[0]?.cursor },
  { onRetry: (error) => console.error(error.message) },
)) {
  if (event.type === 'order.created') await ship(event.order)
  // Saved after the work, so a crash repeats an event and never skips one. A slower copy may move the cursor back,
  // which also only repeats.
  await pool.query(
    "INSERT INTO feed_cursors VALUES ('fulfilment', $1) ON CONFLICT (reader) DO UPDATE SET cursor = excluded.cursor",
    [event.id],
  )
}
