// Two replicas both miss the lookup, and one commits while the other's handler is running.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { addNote, gate, ONE, startApp, transactionalPool } from '../support/host.ts'
import { until } from '../support/programs.ts'

const losers = {
  'queries, and would find the money spent': async (pool, reply) =>
    reply.code(402).send(await pool.query('SELECT FROM notes')),
  'catches the refusal of its query': (pool, reply) =>
    addNote(pool).catch(() => reply.code(500).header('x-own', 'yes').send('no')),
  'refuses without a query': (_pool, reply) => reply.code(402).header('x-own', 'yes').send('no'),
  throws: () => Promise.reject(new Error('already charged')),
  'returns what cannot be serialized': () => ({ amount: 1n }),
  'succeeds without a query': () => 'mine',
}

async function startPair(t) {
  const winner = await startApp(t)
  const pool = await transactionalPool(t, { connectionString: winner.pool.url })
  const loser = await startApp(t, { pool, route: { onSend: async (_request, _reply, payload) => sleep(5, payload) } })
  return { winner, loser }
}

for (const [name, answer] of Object.entries(losers)) {
  t.test(`the one that lost gets the replay if it ${name}`, POSTGRES, async (t) => {
    const { winner, loser } = await startPair(t)
    const committed = gate()
    loser.handler = (_request, reply) => committed.then(() => answer(loser.pool, reply))
    const losing = loser.send('key')
    await until(() => loser.runs, 'the handler')
    const { text } = await winner.send('key')
    committed.open()
    t.hasStrict(await losing, { status: 200, text, headers: { 'idempotent-replayed': 'true', 'x-own': undefined } })
    t.strictSame(await winner.stored(), ONE)
  })
}

t.test(
  'a handler that finds its key held waits at its first query, and goes on if the holder fails',
  POSTGRES,
  async (t) => {
    const { winner: holder, loser: waiter } = await startPair(t)
    const hasWritten = gate()
    holder.handler = async () =>
      Promise.reject(
        await addNote(holder.pool)
          .then(hasWritten.open)
          .then(() => sleep(600, new Error('no'))),
      )
    const holding = holder.send('key')
    await hasWritten
    const statuses = [(await waiter.send('key')).status, (await holding).status]
    t.strictSame(
      { statuses, runs: waiter.runs, stored: await holder.stored() },
      { statuses: [200, 500], runs: 1, stored: ONE },
    )
  },
)
