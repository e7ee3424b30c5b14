// Ways in which a query could end up outside the transaction that it belongs to.
import { EventEmitter } from 'node:events'
import { Readable } from 'node:stream'
import t from 'tap'
import { once } from '../../src/once/index.ts'
import { POSTGRES } from '../support/database.ts'
import { addNote, gate, notesIn, startApp, transactionalPool } from '../support/host.ts'

const KEY = { scope: 'ann', operation: 'note', key: 'key', timeout: 3000 }

t.test("a client cannot roll back to another's savepoint of the same name", POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const overlapping = once(pool, KEY, async () => {
    const [first, second] = [await pool.connect(), await pool.connect()]
    await first.query('BEGIN; SAVEPOINT sp1')
    await addNote(first, 'undone')
    await second.query('BEGIN; SAVEPOINT sp1')
    await first.query('ROLLBACK TO sp1')
    await second.query('COMMIT')
    await first.query('COMMIT')
  })
  await t.rejects(overlapping, /overlap/)
  t.strictSame(await notesIn(pool), [])
})

t.test('a client that is released inside its transaction fails the call at once', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const beginAndLeave = async () => {
    const client = await pool.connect()
    await client.query('BEGIN').finally(() => client.release())
  }
  await t.rejects(
    once(pool, KEY, () => Promise.all([beginAndLeave(), beginAndLeave()])),
    /left open/,
  )
})

t.test('a kept client waits for the commit, in whatever context it is used', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const returned = gate()
  const late = returned.then((client) => addNote(client, 'late').finally(() => client.release()))
  const failing = once(pool, KEY, async (tx) => {
    const client = await pool.connect()
    tx.query('SELECT pg_sleep(0.1); SELECT 1 / 0').catch(() => {})
    setImmediate(returned.open, client)
  })
  await Promise.all([t.rejects(failing, /SQL error/), t.rejects(late, /given up/)])
  t.strictSame(await notesIn(pool), [])
})

t.test('a kept client tells its listener of a connection that is lost after the commit', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  let client
  await once(pool, KEY, async () => void (client = await pool.connect()))
  const { rows } = await client.query('SELECT pg_backend_pid() AS pid')
  client.on('error', () => {})
  const lost = EventEmitter.once(client, 'error')
  await pool.query('SELECT pg_terminate_backend($1)', [rows[0].pid])
  t.match((await lost)[0], { code: '57P01' })
  client.release(true)
})

t.test("a streamed response's queries join the transaction", POSTGRES, async (t) => {
  const host = await startApp(t)
  host.handler = async () =>
    Readable.from(
      (async function* () {
        yield (await addNote(host.pool)).text
        throw new Error('cut short')
      })(),
    )
  t.equal((await host.send('key')).status, 500)
  t.strictSame(await notesIn(host.pool), [])
})

t.test("what is left of a handler's first run cannot write in its second", POSTGRES, async (t) => {
  const host = await startApp(t)
  const secondRun = gate()
  const writes = []
  host.handler = async (request) => {
    writes.push(secondRun.then(() => addNote(request.idempotency.tx)))
    if (host.runs === 1) await host.pool.query("DO 'BEGIN RAISE deadlock_detected; END'")
    secondRun.open()
    return (await Promise.allSettled(writes)).map(({ status }) => status)
  }
  t.strictSame((await host.send('key')).body, ['rejected', 'fulfilled'])
  t.strictSame(await notesIn(host.pool), ['hello'])
})
