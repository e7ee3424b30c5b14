// Handlers that treat a pooled client as a session of their own.
import { AsyncResource } from 'node:async_hooks'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { addNote, NOTHING, startApp, transactionalPool } from '../support/host.ts'
import { tally, times } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { count } from '../support/sql.ts'

const CLEAN_UPS = {
  'a reset after the reply': (client, reply) =>
    reply.send({}).then(() => client.query('RESET app.tenant').finally(() => client.release()), t.threw),
  'destroying the client': (client, reply) => (client.release(true), reply.send({})),
}

for (const [name, cleanUp] of Object.entries(CLEAN_UPS)) {
  t.test(`a setting that the handler clears by ${name} reaches no other query`, POSTGRES, async (t) => {
    const pool = await transactionalPool(t, { max: 1 })
    const host = await startApp(t, { pool })
    let next
    host.handler = (_request, reply) =>
      void pool.connect().then(async (client) => {
        await client.query("SET app.tenant = 'ann'")
        // It waits for the only connection, and so gets that as soon as the commit frees it.
        next = startNext()
        cleanUp(client, reply)
      })
    const startNext = AsyncResource.bind(() =>
      pool.query("SELECT coalesce(current_setting('app.tenant', true), '') AS tenant"),
    )
    t.equal((await host.send('key')).status, 200)
    t.strictSame((await next).rows, [{ tenant: '' }])
  })
}

const LOCKS =
  "pg_locks l JOIN pg_database d ON d.oid = l.database WHERE locktype = 'advisory' AND datname = current_database()"
const untilUnlocked = ({ pool }) => until(async () => (await count(pool.url, LOCKS)) === 0, 'the lock to go', 3000)

t.test('a session lock is freed though an SQL error made its unlock fail', POSTGRES, async (t) => {
  const host = await startApp(t)
  host.handler = async () => {
    const client = await host.pool.connect()
    await client.query('SELECT pg_advisory_lock(7)')
    await client
      .query('SELECT 1/0')
      .finally(() => client.query('SELECT pg_advisory_unlock(7)').finally(() => client.release()))
  }
  t.equal((await host.send('key')).status, 500)
  await t.resolves(untilUnlocked(host))
})

t.test('a session lock is freed though the timeout came before its unlock', POSTGRES, async (t) => {
  const host = await startApp(t, { idempotent: { timeout: 1500 } })
  let isLocked = false
  host.handler = async ({ idempotency }) => {
    await idempotency.tx.query('SELECT pg_advisory_lock(7)')
    isLocked = true
    await new Promise(() => {})
  }
  t.strictSame({ status: (await host.send('key')).status, isLocked }, { status: 503, isLocked: true })
  await t.resolves(untilUnlocked(host))
})

t.test('a well-behaved handler keeps its connection', POSTGRES, async (t) => {
  const host = await startApp(t, { pool: await transactionalPool(t, { max: 1 }) })
  host.handler = async (_request, reply) =>
    reply.code(host.runs % 2 ? 200 : 400).send((await host.pool.query('SELECT pg_backend_pid()')).rows)
  const responses = await times(6, (index) => host.send(`key ${index}`))
  t.equal(new Set(responses.map(({ text }) => text)).size, 1)
})

t.test(
  'a client that a hook checked out cannot write from the handler, but can be released there',
  POSTGRES,
  async (t) => {
    const pool = await transactionalPool(t, { max: 3 })
    const host = await startApp(t, {
      pool,
      route: { preHandler: async (request) => void (request.db = await pool.connect()) },
    })
    host.handler = ({ db }) =>
      addNote(db)
        .catch(() => ({}))
        .finally(() => db.release())
    t.match(await host.send('key'), { status: 500, text: /checked out before the handler/ })
    t.strictSame(await host.stored(), NOTHING)

    // The release hands the connection to this query, which is none of the handler's.
    const others = await times(1, () => pool.connect())
    let waiting
    const query = AsyncResource.bind(() => times(3, () => addNote(pool)))
    host.handler = async ({ db }) => ((waiting = query()), db.release(), {})
    t.strictSame(tally([await host.send('key')]), { 200: 1 })
    t.equal((await waiting).length, 3)
    others[0].release()
  },
)
