import { runInNewContext } from 'node:vm'
import pg from 'pg'
import t from 'tap'
import { once } from '../../src/once/index.ts'
import { POSTGRES } from '../support/database.ts'
import { addNote, gate, NOTHING, notesIn, ONE, stored, transactionalPool } from '../support/host.ts'

const KEY = { scope: 'shop', operation: 'ship', key: 'event 1' }
const raise = (tx, state) => tx.query(`DO $$ BEGIN RAISE SQLSTATE '${state}'; END $$`)

t.test('the value is what JSON gives back, the first time too', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const cases = [
    [{ at: new Date(0), gone: undefined }, { at: '1970-01-01T00:00:00.000Z' }],
    [undefined, undefined],
    [null, null],
    ['', ''],
    ["'\\\0\ud800", "'\\\0\ud800"],
  ]
  for (const [index, [result, value]] of cases.entries()) {
    for (const replayed of [false, true])
      t.strictSame(await once(pool, { ...KEY, key: `key ${index}` }, () => result), { value, replayed })
  }
})

t.test('bad input names its cause, and commits nothing', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const circular: any = {}
  circular.self = circular
  const options: [object, RegExp][] = [
    [{ scope: ' ' }, /scope must be/],
    [{ operation: undefined }, /operation must be/],
    [{ key: '' }, /key must be/],
    [{ key: 7 }, /key must be/],
    [{ key: 'undefined' }, /never filled in/],
    [{ timeout: 0 }, /timeout must be/],
    [{ isolation: 'serializable; DROP TABLE notes' }, /isolation must be/],
    [{ input: circular }, /circular/],
    [{ input: Promise.resolve() }, /holds a Promise/],
  ]
  for (const [bad, message] of options) await t.rejects(once(pool, { ...KEY, ...bad }, addNote), message)
  for (const result of [1n, circular, { ids: new Set([1]) }, () => {}]) {
    await t.rejects(
      once(pool, KEY, async (tx) => (await addNote(tx), result)),
      /result is not JSON/,
    )
  }
  await t.rejects(once(new pg.Client() as any, KEY, addNote), /takes a pg.Pool/)
  await t.rejects(
    once(pool, KEY, () => once(pool, { ...KEY, key: 'inner' }, addNote)),
    /inside another/,
  )
  t.strictSame(await stored(pool), NOTHING)
})

class Money {
  #cents = 500
  get cents() {
    return this.#cents
  }
}

t.test('a result that JSON would empty is refused, and leaves its key free', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const cases: [(tx) => unknown, RegExp][] = [
    [(tx) => ({ note: addNote(tx) }), /holds a promise/],
    [async (tx) => [await addNote(tx), addNote(tx), addNote(tx).then(() => addNote(tx))], /holds a promise/],
    [() => ({ query: { then: () => t.fail('a lazy query was started') } }), /holds a promise/],
    [async (tx) => (await addNote(tx), new Error('returned')), /holds an error/],
    [() => ({ failures: [new RangeError('nested')] }), /holds an error/],
    [() => new Response('sent'), /holds a Response/],
    [() => ({ ids: [1].values() }), /holds an iterator/],
    [() => ({ ids: (async function* () {})() }), /holds an iterator/],
    [() => ({ pattern: /a/ }), /holds a RegExp/],
    [() => ({ total: new Money() }), /holds a Money/],
    // Each of these promises is rejected, which would end the process if it were not noticed.
    [(tx) => new Map([[1, addNote(tx)]]), /holds a Map/],
    [(tx) => ({ id: 1n, note: addNote(tx) }), /holds a BigInt/],
  ]
  for (const [work, message] of cases) await t.rejects(once(pool, KEY, work), message)
  t.strictSame(await stored(pool), NOTHING)

  const error = Object.assign(new Error('declined'), { toJSON: () => 'declined' })
  t.strictSame(await once(pool, KEY, () => ({ error, then: 'retry', none: [{}, []] })), {
    value: { error: 'declined', then: 'retry', none: [{}, []] },
    replayed: false,
  })
})

t.test('a zero interval, which pg gives as an instance with no fields, is data', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const [none, some] = (await pool.query("SELECT unnest('{0 s, 1 s}'::interval[]) AS late")).rows
  t.strictSame(await once(pool, { ...KEY, input: none }, () => none), { value: { late: {} }, replayed: false })
  await t.rejects(once(pool, { ...KEY, input: some }, addNote), { code: 'idempotency-key-reused' })
})

t.test('an empty object from another realm, as under Jest, is data', POSTGRES, async (t) => {
  const input = { meta: runInNewContext('({})') }
  const { value } = await once(await transactionalPool(t), { ...KEY, input }, () => input)
  t.strictSame(value, { meta: {} })
})

t.test('a key that committed with no input replays for any input', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const { value } = await once(pool, KEY, addNote)
  for (const input of ['one', 'another'])
    t.strictSame(await once(pool, { ...KEY, input }, addNote), { value, replayed: true })
  t.strictSame(await stored(pool), ONE)
})

t.test('input is compared by its meaning', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const send = (input) => once(pool, { ...KEY, input }, addNote)
  const first = { a: new Date(0), b: new Map([[1, 2]]), c: Buffer.from('c') }
  await send(first)
  t.equal((await send({ c: first.c, b: first.b, a: first.a.toJSON() })).replayed, true)
  t.equal((await send(undefined)).replayed, true, 'and only if it is given')
  for (const change of [{ a: new Date(1) }, { b: new Map([[1, 3]]) }, { c: Buffer.from('d') }]) {
    await t.rejects(send({ ...first, ...change }), { code: 'idempotency-key-reused' })
  }
  t.strictSame(await stored(pool), ONE)
})

t.test("the function's own error comes through as it is", POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const own = new RangeError('mine')
  t.equal(await once(pool, KEY, async (tx) => (await addNote(tx), Promise.reject(own))).catch((error) => error), own)
  await t.rejects(
    once(pool, KEY, (tx) => tx.query('SELECT FROM nowhere')),
    { code: '42P01' },
  )
  t.strictSame(await stored(pool), NOTHING)
})

t.test('a deadlock or a lock timeout runs the function again, however an ORM has wrapped it', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const withCause = (cause) => Promise.reject(new Error('Failed query', { cause }))
  for (const [key, state, wrap] of [
    ['deadlock', '40P01', withCause],
    ['lock', '55P03', withCause],
    ['hidden', '40001', () => Promise.reject(new Error('Write conflict'))],
  ] as const) {
    let runs = 0
    await once(
      pool,
      { ...KEY, key },
      async (tx) => (await addNote(tx, key), ++runs < 3 && raise(tx, state).catch(wrap)),
    )
    t.equal(runs, 3)
  }
  t.strictSame(await notesIn(pool), ['deadlock', 'lock', 'hidden'])
})

t.test('a held key is a conflict, and a missed deadline is unavailable', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const other = await transactionalPool(t, { connectionString: pool.url })
  const [hasWritten, mayCommit] = [gate(), gate()]
  const holding = once(pool, { ...KEY, timeout: 30_000 }, async (tx) => {
    await addNote(tx, 'holder')
    hasWritten.open()
    await mayCommit
  })
  await hasWritten
  const hasty = { ...KEY, timeout: 2000 }
  await Promise.all([
    t.rejects(once(pool, hasty, addNote), { code: 'conflict' }),
    // Another pool learns of the holder only by asking Postgres, and its deadline may pass during one of those tries.
    t.rejects(once(other, hasty, addNote), { code: /^conflict$|^unavailable$/ }),
    t.rejects(
      once(pool, { ...hasty, key: 'never ends' }, (tx) => addNote(tx).then(() => gate())),
      { code: 'unavailable' },
    ),
  ])
  t.strictSame(await stored(pool), NOTHING)
  mayCommit.open()
  await holding
  t.strictSame(await stored(pool), ONE)
})

t.test("isolation is the database's, unless it is given", POSTGRES, async (t) => {
  const pool = await transactionalPool(t, { options: String.raw`-c default_transaction_isolation=repeatable\ read` })
  for (const isolation of [undefined, 'read committed', 'serializable'] as const) {
    const { value } = await once(pool, { ...KEY, key: `at ${isolation}`, isolation }, (tx) =>
      tx.query('SHOW transaction_isolation').then(({ rows }) => rows[0]),
    )
    t.strictSame(value, { transaction_isolation: isolation ?? 'repeatable read' })
  }
})

t.test('the commit is synchronous, whatever the default or the function says', POSTGRES, async (t) => {
  const pool = await transactionalPool(t, { options: '-c synchronous_commit=off' })
  await pool.query(`
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
      AS $$ BEGIN INSERT INTO notes (text) VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
    CREATE TRIGGER note AFTER INSERT ON idempotency_keys FOR EACH ROW EXECUTE FUNCTION note()`)
  await once(pool, KEY, () => {})
  for (const key of ['off', 'remote_apply'])
    await once(pool, { ...KEY, key }, async (tx) => void (await tx.query(`SET LOCAL synchronous_commit = ${key}`)))
  t.strictSame(await notesIn(pool), ['on', 'on', 'remote_apply'])
})
