// Sends what the outbox holds. A crash between sending and deleting sends one message again, so give
// the message's id to the mail provider as its idempotency key.
import pg from 'pg'

const client = new pg.Client(process.env.DATABASE_URL)
await client.connect()
for (;;) {
  await client.query('BEGIN')
  const { rows } = await client.query<{ id: number; recipient: string; message: string }>(
    'DELETE FROM outbox WHERE id = (SELECT id FROM outbox ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING *',
  )
  if (!rows[0]) break
  console.log(`Mail ${rows[0].id} to ${rows[0].recipient}: ${rows[0].message}`)
  await client.query('COMMIT')
}
await client.end()
