// Which queries on a TransactionalPool join a request's transaction.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { addNote, gate, notesIn, startApp, transactionalPool } from '../support/host.ts'
import { tally, times } from '../support/http.ts'
import { until } from '../support/programs.ts'

t.test('hooks between the handler and the commit join; earlier and later ones do not', POSTGRES, async (t) => {
  // With one connection, a hook that wanted a second would wait for ever.
  const pool = await transactionalPool(t, { max: 1 })
  const host = await startApp(t, {
    pool,
    async setUp(app) {
      for (const hook of ['preHandler', 'preSerialization', 'onSend', 'onResponse']) {
        app.addHook(hook, async () => void (await addNote(pool, hook)))
      }
    },
  })
  for (const [status, expected] of [
    [400, ['preHandler', 'onResponse']],
    [200, ['preHandler', 'handler', 'preSerialization', 'onSend', 'onResponse']],
  ]) {
    await pool.query('TRUNCATE notes')
    host.handler = async (_request, reply) => (reply.code(status), addNote(pool, 'handler'))
    t.equal((await host.send('key')).status, status)
    await until(async () => (await notesIn(pool)).includes('onResponse'), 'the last hook')
    t.strictSame(await notesIn(pool), expected)
  }
})

t.test('a background task uses the pool after a commit, and is refused after a rollback', POSTGRES, async (t) => {
  const host = await startApp(t)
  for (const [status, expected] of [
    [400, 'rejected'],
    [200, 'fulfilled'],
  ]) {
    const answered = gate()
    let tasks
    host.handler = async (_request, reply) => {
      const kept = await host.pool.connect()
      tasks = Promise.allSettled([
        answered.then(() => addNote(host.pool, 'task')),
        answered.then(() => addNote(kept, 'task')).finally(() => kept.release()),
      ])
      reply.code(status)
      return {}
    }
    await host.send('key')
    answered.open()
    t.strictSame(
      (await tasks).map(({ status }) => status),
      [expected, expected],
    )
  }
  t.strictSame(await notesIn(host.pool), ['task', 'task'])
  t.equal(host.pool.idleCount, host.pool.totalCount)
})

t.test('a query that the handler does not await shares its fate', POSTGRES, async (t) => {
  const host = await startApp(t)
  host.handler = async ({ body }) => {
    addNote(host.pool, body.text).catch(() => {})
    if (body.text === 'undone') throw new Error('no')
    return {}
  }
  for (const text of ['undone', 'kept']) await host.send(text, { text })
  await sleep(100)
  t.strictSame(await notesIn(host.pool), ['kept'])
})

t.test(
  "callbacks stay in their own request's transaction, on sockets that other requests opened",
  POSTGRES,
  async (t) => {
    const pool = await transactionalPool(t, { max: 3 })
    const host = await startApp(t, {
      pool,
      setUp: async (app) => app.addHook('preHandler', (_request, _reply, done) => pool.query('SELECT', () => done())),
    })
    host.handler = ({ body }, reply) =>
      pool.connect((_error, client, release) =>
        client.query('SELECT', () => {
          release()
          pool.query('INSERT INTO notes (text) VALUES ($1)', [body.status], () => reply.code(body.status).send({}))
        }),
      )
    t.strictSame(tally(await times(60, (index) => host.send(`key ${index}`, { status: index % 2 ? 201 : 400 }))), {
      201: 30,
      400: 30,
    })
    t.strictSame(await notesIn(pool), Array(30).fill('201'))
  },
)

t.test('handlers that shared a lookup start in ticks of their own', POSTGRES, async (t) => {
  const host = await startApp(t)
  let inThisTick = 0
  host.handler = () => {
    void Promise.resolve().then(() => process.nextTick(() => inThisTick--))
    return { together: ++inThisTick }
  }
  const responses = await times(40, (index) => host.send(`key ${index}`))
  t.strictSame([...new Set(responses.map(({ body }) => body.together))], [1])
})
