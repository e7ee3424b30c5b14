import pg from 'pg'
import t from 'tap'
import { once } from '../../src/once/index.ts'
import { splitAtTransactionControl } from '../../src/once/transaction-control.ts'
import { POSTGRES } from '../support/database.ts'
import { addNote, notesIn, transactionalPool } from '../support/host.ts'
import { sql } from '../support/sql.ts'

const KEY = { scope: 'shop', operation: 'ship', key: 'key' }
const fail = () => Promise.reject(new Error('undo'))
const ignore = () => {}
const INSERT = "INSERT INTO notes (text) VALUES ('b')"
const COMPUTED_SETTING = "SELECT set_config(name, 'ann', true) FROM (VALUES ('app.tenant')) AS setting (name)"

/** A transaction as pg's manual writes one. */
async function inner(pool, work, begin = 'BEGIN') {
  const client = await pool.connect()
  try {
    await client.query(begin)
    await work(client)
    await client.query('COMMIT')
  } catch (error) {
    await client.query('ROLLBACK')
    throw error
  } finally {
    client.release()
  }
}
/** Sends each statement in turn on the client whose letter it starts with. */
async function interleave(pool, ...steps) {
  const clients = { a: await pool.connect(), b: await pool.connect() }
  try {
    for (const step of steps) await clients[step[0]].query(step.slice(3))
  } finally {
    for (const client of Object.values(clients)) client.release()
  }
}
const keep = (pool, text) => inner(pool, (client) => addNote(client, text))
const undo = (pool, text) => inner(pool, (client) => addNote(client, text).then(fail)).catch(ignore)

const COMMITS: Record<string, [(pool, tx) => Promise<unknown>, string[]]> = {
  'kept and undone': [(pool) => undo(pool, 'a').then(() => keep(pool, 'b')), ['b']],
  'undone after an SQL error': [
    (pool) => inner(pool, (client) => client.query('SELECT 1/0')).catch(() => addNote(pool, 'b')),
    ['b'],
  ],
  'undone after a COMMIT that an SQL error has spoilt': [
    (pool) => inner(pool, (client) => client.query('SELECT 1/0').catch(ignore)).catch(() => addNote(pool, 'b')),
    ['b'],
  ],
  overlapping: [
    (pool) => Promise.all([keep(pool, 'a'), undo(pool, 'b'), keep(pool, 'c'), undo(pool, 'd')]),
    ['a', 'c'],
  ],
  'nested through the pool': [(pool) => inner(pool, () => undo(pool, 'a').then(() => keep(pool, 'b'))), ['b']],
  'nested, with both undone': [(pool) => inner(pool, () => undo(pool, 'a').then(fail)).catch(ignore), []],
  'overlapping, each with one nested': [
    (pool) => Promise.all(['a', 'b'].map((text) => inner(pool, () => keep(pool, text)))),
    ['a', 'b'],
  ],
  'read only': [(pool) => inner(pool, addNote, 'BEGIN READ ONLY').catch(() => addNote(pool, 'b')), ['b']],
  'read only, while another query writes': [(pool) => inner(pool, () => addNote(pool, 'b'), 'BEGIN READ ONLY'), ['b']],
  'read only, and ended before a later one': [
    (pool) =>
      interleave(pool, 'a: BEGIN; SET TRANSACTION READ ONLY; SELECT', 'b: BEGIN', 'a: COMMIT', `b: ${INSERT}; COMMIT`),
    ['b'],
  ],
  'read only, in a savepoint of tx': [
    (_pool, tx) => tx.query(`SAVEPOINT own; SET TRANSACTION READ ONLY; SELECT; RELEASE own; ${INSERT}`),
    ['b'],
  ],
  'read only, with a query that pg could not send': [
    (pool) =>
      inner(
        pool,
        (client) => client.query('SELECT $1::json', [{ n: 1n }]).catch(() => addNote(pool, 'b')),
        'BEGIN READ ONLY',
      ),
    ['b'],
  ],
  'with no BEGIN, while another commits': [
    (pool) =>
      interleave(
        pool,
        `a: SAVEPOINT own; ${INSERT}`,
        'b: BEGIN',
        'a: SAVEPOINT own',
        'b: COMMIT',
        'a: ROLLBACK TO own; RELEASE own',
      ),
    ['b'],
  ],
  'with no BEGIN, left behind by a client that was released': [
    async (pool, tx) => {
      await tx.query('SAVEPOINT own')
      await interleave(pool, 'a: SAVEPOINT attempt; ROLLBACK TO attempt')
      await tx.query(`RELEASE own; ${INSERT}`)
    },
    ['b'],
  ],
  'of the same isolation': [
    (pool) => inner(pool, addNote, 'start transaction isolation level read committed'),
    ['hello'],
  ],
  'with a setting of a computed name, and no query after it': [
    (pool) => inner(pool, (client) => client.query(COMPUTED_SETTING).then(() => addNote(client))),
    ['hello'],
  ],
  'with a setting of a computed name, undone': [
    (pool) => inner(pool, (client) => client.query(COMPUTED_SETTING).then(fail)).catch(() => addNote(pool)),
    ['hello'],
  ],
  'with set_config in quoted text': [
    (pool) => inner(pool, (client) => client.query("SELECT 'how do I call set_config()?'")).then(() => addNote(pool)),
    ['hello'],
  ],
  "with a session's setting whose name is cast": [
    (pool) =>
      inner(pool, (client) => client.query("SELECT set_config(CAST('app.a' AS text), 'ann', false)")).then(() =>
        addNote(pool),
      ),
    ['hello'],
  ],
  'on tx, in one string': [
    (_pool, tx) =>
      tx.query(
        "BEGIN; INSERT INTO notes (text) VALUES ('a'); ROLLBACK; -- then\nBEGIN; INSERT INTO notes (text) VALUES ('; commit'); END",
      ),
    ['; commit'],
  ],
}

for (const [name, [work, notes]] of Object.entries(COMMITS)) {
  t.test(`inner transactions are savepoints: ${name}`, POSTGRES, async (t) => {
    const pool = await transactionalPool(t, { max: 1 })
    await t.rejects(
      once(pool, KEY, (tx) => work(pool, tx).then(fail)),
      /undo/,
    )
    t.strictSame(await notesIn(pool), [], 'that go with the outer one')
    await once(pool, KEY, (tx) => work(pool, tx).then(ignore))
    t.strictSame(await notesIn(pool), notes)
  })
}

const FAILS: Record<string, [(pool, tx) => Promise<unknown>, RegExp]> = {
  'is left open': [(_pool, tx) => tx.query('BEGIN'), /left open/],
  'asks for a stronger isolation': [
    (pool) => inner(pool, ignore, 'BEGIN ISOLATION LEVEL SERIALIZABLE'),
    /isolation: 'serializable'/,
  ],
  'asks for it afterwards': [
    (pool) => inner(pool, (client) => client.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ')),
    /asks for repeatable read/,
  ],
  'rolls back over a plain query': [(pool) => inner(pool, () => addNote(pool).then(fail)), /rolled back over/],
  'rolls back over a committed one': [(pool) => inner(pool, () => keep(pool, 'a').then(fail)), /rolled back over/],
  'rolls its own savepoint back over a plain query': [
    (pool, tx) =>
      tx
        .query('SAVEPOINT "A b"')
        .then(() => addNote(pool))
        .then(() => tx.query('ROLLBACK TO "A b"')),
    /rolled back over/,
  ],
  'is committed behind a nested comment': [(_pool, tx) => tx.query('/* a /* b */ c */ COMMIT'), /ends the transaction/],
  'is committed by a query object': [
    (_pool, tx) => new Promise((resolve) => tx.query(new pg.Query('COMMIT'), resolve)),
    /as plain text/,
  ],
  'is read only without having begun': [(_pool, tx) => tx.query('SET TRANSACTION READ ONLY'), /BEGIN READ ONLY/],
  'computes the name of a setting that a later query would meet': [
    (pool) => inner(pool, (client) => client.query(COMPUTED_SETTING)).then(() => addNote(pool)),
    /computed name/,
  ],
  'has ended, and its savepoint hides an older one': [
    (pool) =>
      interleave(
        pool,
        `a: SAVEPOINT own; ${INSERT}; BEGIN; SAVEPOINT own`,
        'b: BEGIN',
        'a: COMMIT',
        'b: COMMIT',
        'a: ROLLBACK TO own',
      ),
    /overlap/,
  ],
  'sets something in a DO block whose quotes hide its name': [
    (pool) =>
      inner(pool, (client) => client.query("DO 'BEGIN PERFORM set_config(''app.a'', ''ann'', true); END'")).then(() =>
        addNote(pool),
      ),
    /computed name/,
  ],
  'is chained': [(_pool, tx) => tx.query('COMMIT AND CHAIN'), /cannot run inside/],
}

for (const [name, [work, message]] of Object.entries(FAILS)) {
  t.test(`nothing commits if an inner transaction ${name}, though the error is caught`, POSTGRES, async (t) => {
    const pool = await transactionalPool(t)
    await t.rejects(
      once(pool, KEY, (tx) =>
        addNote(tx)
          .then(() => work(pool, tx))
          .then(ignore, ignore),
      ),
      message,
    )
    t.strictSame(await notesIn(pool), [])
  })
}

t.test("an inner transaction's local role and settings end with it", POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const show = async (db) =>
    (
      await db.query(
        "SELECT current_user AS role, current_setting('app.a', true) AS a, current_setting('app.b', true) AS b",
      )
    ).rows[0]
  const { value } = await once(pool, KEY, async () => {
    let inside
    await pool.query("SET LOCAL app.a = 'outer'")
    await inner(pool, async (client) => {
      await client.query("SET LOCAL ROLE pg_monitor; SET LOCAL app.a = 'inner'")
      await client.query('SELECT set_config($1, $2, true)', ['app.b', 'inner'])
      inside = await show(client)
    })
    return { inside, after: await show(pool) }
  })
  t.strictSame(value, {
    inside: { role: 'pg_monitor', a: 'inner', b: 'inner' },
    after: { role: (await show(pool)).role, a: 'outer', b: '' },
  })
})

for (const [name, sql, setting] of [
  ['after a comment', '-- For the report\nSET LOCAL ROLE pg_monitor', 'role'],
  ['SESSION AUTHORIZATION', 'SET LOCAL SESSION AUTHORIZATION pg_monitor', 'session_authorization'],
  ['SCHEMA', "SET LOCAL SCHEMA 'pg_catalog'", 'search_path'],
  ['TIME ZONE', "SET LOCAL TIME ZONE 'Asia/Tokyo'", 'timezone'],
  ['by set_config with a cast', "SELECT set_config(CAST('timezone' AS text), 'Asia/Tokyo', true)", 'timezone'],
  ['in quoted text', "SELECT 'a; set local port'", 'port'],
]) {
  t.test(`SET LOCAL ${name} leaves nothing after its inner transaction`, POSTGRES, async (t) => {
    const pool = await transactionalPool(t)
    const show = async () => (await pool.query('SELECT current_setting($1)', [setting])).rows
    const { value } = await once(pool, KEY, () => inner(pool, (client) => client.query(sql)).then(show))
    t.strictSame(value, await show())
  })
}

t.test('a setting of an extension that has yet to load goes back to its default', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  await sql(pool.url, 'CREATE EXTENSION pg_trgm')
  const { value } = await once(pool, KEY, async () => {
    await inner(pool, (client) => client.query("SET LOCAL pg_trgm.similarity_threshold = 0.5; SELECT 'a' % 'b'"))
    return (await pool.query("SELECT current_setting('pg_trgm.similarity_threshold') AS threshold")).rows
  })
  t.strictSame(value, [{ threshold: '0.3' }])
})

for (const ending of ['COMMIT', 'ROLLBACK']) {
  t.test(`overlapping inner transactions each see their own settings, up to a ${ending}`, POSTGRES, async (t) => {
    const pool = await transactionalPool(t)
    const tenantOf = async (db) => (await db.query("SELECT current_setting('app.tenant') AS name")).rows[0].name
    async function begin(tenant) {
      const client = await pool.connect()
      await client.query('BEGIN')
      await client.query("SELECT set_config('app.tenant', $1, true)", [tenant])
      return client
    }
    const end = (client, how) => client.query(how).then(() => client.release())
    const { value } = await once(pool, KEY, async () => {
      const [ann, bob] = [await begin('ann'), await begin('bob')]
      const seen = []
      // A rollback over another's query would fail the whole transaction.
      if (ending === 'COMMIT') seen.push(await tenantOf(ann), await tenantOf(pool))
      await end(ann, 'COMMIT')
      seen.push(await tenantOf(bob))
      await end(bob, ending)
      return [...seen, await tenantOf(pool)]
    })
    t.strictSame(value, ending === 'COMMIT' ? ['ann', '', 'bob', ''] : ['bob', ''])
  })
}

t.test("an inner transaction's settings end with it after a rollback to its own savepoint", POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const tenantOf = async (db) => (await db.query("SELECT current_setting('app.tenant') AS name")).rows[0].name
  const { value } = await once(pool, KEY, async () => {
    let inside
    await inner(pool, async (client) => {
      await client.query("SET LOCAL app.tenant = 'ann'; SAVEPOINT own")
      await inner(pool, fail).catch(ignore)
      await client.query('ROLLBACK TO own')
      inside = await tenantOf(client)
    })
    return { inside, after: await tenantOf(pool) }
  })
  t.strictSame(value, { inside: 'ann', after: '' })
})

t.test('a query object that fails in a read-only inner transaction hears of it once', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const codes = []
  const submit = (client) =>
    new Promise((_resolve, reject) => client.query(new pg.Query('SELECT 1/0'), ({ code }) => reject(codes.push(code))))
  await once(pool, KEY, () => inner(pool, submit, 'BEGIN READ ONLY').catch(() => addNote(pool)))
  t.strictSame({ codes, notes: await notesIn(pool) }, { codes: ['22012'], notes: ['hello'] })
})

t.test('a savepoint that spans calls of pool.query is refused, with the way to make one', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const work = () => pool.query('SAVEPOINT own').then(() => pool.query('RELEASE own'))
  await t.rejects(once(pool, KEY, work), /pool\.connect/)
})

t.test("a transaction opened with pool.query cannot roll back another task's write", POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const work = async () => {
    await pool.query('BEGIN')
    await addNote(pool)
    await pool.query('ROLLBACK')
  }
  await t.rejects(once(pool, KEY, work), /left open/)
})

t.test('a client that is used after its release and the commit takes no connection', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  let client
  await once(pool, KEY, async () => (client = await pool.connect()).release())
  await t.rejects(client.query('SELECT'), /after it had been released/)
  t.equal(pool.idleCount, pool.totalCount)
})

t.test('tx is a pg client, on a plain pool too', POSTGRES, async (t) => {
  const pool = new pg.Pool({ connectionString: (await transactionalPool(t)).url })
  t.teardown(() => pool.end())
  const { value } = await once(pool, KEY, async (tx) => ({
    isClient: tx instanceof pg.Client,
    escaped: tx.escapeIdentifier('a"b'),
    callback: await new Promise((resolve) => tx.query('SELECT $1::int AS n', [1], (_error, { rows }) => resolve(rows))),
    config: (await tx.query({ name: 'prepared', text: 'SELECT $1::int', values: [2], rowMode: 'array' })).rows,
    submitted: await new Promise((resolve) => tx.query(new pg.Query('SELECT 3 AS n')).on('row', resolve)),
  }))
  t.strictSame(value, { isClient: true, escaped: '"a""b"', callback: [{ n: 1 }], config: [[2]], submitted: { n: 3 } })
})

t.test('quoted text and comments control no transaction', async (t) => {
  const harmless = [
    "SELECT '; commit'; SELECT 1",
    String.raw`SELECT E'\'; commit'; SELECT "; end"`,
    'DO $a$ BEGIN PERFORM $$;$$; END $a$',
    'SELECT 1; -- ; rollback',
    'SELECT CASE WHEN true THEN 1\nEND; /* ; abort */',
  ]
  for (const sql of harmless) t.equal(splitAtTransactionControl(sql), undefined, sql)
  const kinds = splitAtTransactionControl(
    String.raw`SELECT '\'; /* a */ Commit Work ; select $1; rollback to savepoint S`,
  ).map(({ kind }) => kind)
  t.strictSame(kinds, ['other', 'commit', 'other', 'rollbackTo'])
})
