// Unchanged handlers, on each library, protected through `config.idempotent` and a TransactionalPool.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { gate, NOTHING, notesIn, startApp, transactionalPool } from '../support/host.ts'
import { tally, times } from '../support/http.ts'
import { keep, leaveOpen, ORMS, undo } from './orms.ts'

for (const [name, open] of Object.entries(ORMS)) {
  t.test(name, POSTGRES, async (t) => {
    const pool = await transactionalPool(t, { max: 4 })
    const host = await startApp(t, { pool })
    const db = open(pool)
    t.beforeEach(async () => {
      await pool.query('TRUNCATE notes, idempotency_keys')
      host.runs = 0
    })
    const send = (work, app = host) => {
      app.handler = () => work().then(() => ({}))
      return app.send('key')
    }

    await t.test('of 60 requests at once, the half that throw leave nothing, and the rest replay', async (t) => {
      host.handler = async ({ body: { index } }, reply) => {
        await db.add(`${index} plain`)
        await keep(db, `${index} kept`)
        await undo(db, `${index} undone`)
        if (index % 2) throw new Error('odd')
        return reply.code(201).send({ index })
      }
      const sendAll = () => times(60, (index) => host.send(`key ${index}`, { index }))
      t.strictSame(tally(await sendAll()), { 201: 30, 500: 30 })
      t.strictSame(tally(await sendAll()), { 200: 30, 500: 30 })
      const expected = Array.from({ length: 30 }, (_, half) => [`${2 * half} plain`, `${2 * half} kept`]).flat()
      t.strictSame((await notesIn(pool)).sort(), expected.sort())
    })

    await t.test('nested transactions are kept or undone with those around them', async (t) => {
      const { status } = await send(async () => {
        await db.transaction(async (trx) => {
          await keep(trx, 'kept in kept')
          await undo(trx, 'undone in kept')
          await trx.add('kept')
        })
        await undo(db, 'undone', (trx) => keep(trx, 'kept in undone'))
      })
      t.strictSame({ status, notes: await notesIn(pool) }, { status: 200, notes: ['kept in kept', 'kept'] })
    })

    await t.test('the handler can go on after an SQL error in an inner transaction', async (t) => {
      const { status } = await send(() =>
        db.transaction((trx) => trx.add('undone').then(() => trx.run('SELECT 1 / 0'))).catch(() => db.add('after')),
      )
      t.strictSame({ status, notes: await notesIn(pool) }, { status: 200, notes: ['after'] })
    })

    await t.test('inner transactions under Promise.all each keep or undo their own work', async (t) => {
      const { status } = await send(async () => {
        // The first round begins before the request has a connection, and the second after.
        for (const round of [1, 2])
          await times(4, (index) => (index % 2 ? keep(db, `${round}.${index}`) : undo(db, 'undone', () => sleep(5))))
      })
      const notes = (await notesIn(pool)).sort()
      t.strictSame({ status, notes }, { status: 200, notes: ['1.1', '1.3', '2.1', '2.3'] })
    })

    await t.test('an inner transaction that is left open fails the request', async (t) => {
      let finish
      const { status, body } = await send(async () => (finish = await leaveOpen(db, 'open')))
      await finish()
      t.strictSame({ status, stored: await host.stored() }, { status: 500, stored: NOTHING })
      t.match(body.message, /left open/)
    })

    await t.test("an inner transaction may ask for the route's isolation, and no stronger", async (t) => {
      const work = () => db.transaction((trx) => trx.add('serializable'), 'serializable').catch(() => {})
      const { status, body } = await send(work)
      t.strictSame({ status, stored: await host.stored() }, { status: 500, stored: NOTHING })
      t.match(body.message, /Set isolation: 'serializable'/)

      const strict = await send(work, await startApp(t, { pool, idempotent: { isolation: 'serializable' } }))
      t.strictSame({ status: strict.status, notes: await notesIn(pool) }, { status: 200, notes: ['serializable'] })
    })

    await t.test('a plain query that an inner rollback would undo fails the request', async (t) => {
      const { status, body } = await send(() => undo(db, 'undone', () => db.add('plain')).catch(() => {}))
      t.strictSame({ status, stored: await host.stored() }, { status: 500, stored: NOTHING })
      t.match(body.message, /rolled back over a query/)
    })

    await t.test("a deadlock's loser runs again, however the library wraps the error", async (t) => {
      const locked = [gate(), gate()]
      host.handler = async ({ body: { own } }) => {
        await db.run("SET LOCAL deadlock_timeout = '20ms'")
        await db.add(`request ${own}`)
        await db.run(`SELECT pg_advisory_xact_lock(${own})::text`)
        locked[own].open()
        await locked[1 - own]
        await db.run(`SELECT pg_advisory_xact_lock(${1 - own})::text`)
        return {}
      }
      const statuses = tally(await times(2, (own) => host.send(`key ${own}`, { own })))
      const notes = (await notesIn(pool)).sort()
      t.strictSame({ statuses, notes }, { statuses: { 200: 2 }, notes: ['request 0', 'request 1'] })
      t.ok(host.runs > 2, 'one of them ran again')
    })

    await t.test('a background task runs on the pool after a commit, and is refused after a rollback', async (t) => {
      const outcomes = {}
      for (const status of [400, 200]) {
        const answered = gate()
        let tasks
        host.handler = async (_request, reply) => {
          tasks = Promise.allSettled([
            answered.then(() => db.add(`plain after ${status}`)),
            answered.then(() => keep(db, `kept after ${status}`)),
          ])
          return reply.code(status).send({})
        }
        await host.send('key')
        answered.open()
        outcomes[status] = (await tasks).map(({ status }) => status)
      }
      t.strictSame(outcomes, { 400: ['rejected', 'rejected'], 200: ['fulfilled', 'fulfilled'] })
      t.strictSame((await notesIn(pool)).sort(), ['kept after 200', 'plain after 200'])
      t.equal(pool.idleCount, pool.totalCount, 'every connection is back')
    })
  })
}
