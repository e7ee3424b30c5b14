import { readFileSync } from 'node:fs'
import t from 'tap'
import { migration, once, prune } from '../../src/once/index.ts'
import { emptyDatabase, POSTGRES } from '../support/database.ts'
import { addNote, NOTHING, ONE, startHost, stored, transactionalPool } from '../support/host.ts'
import { times, verdict } from '../support/http.ts'
import { ROOT } from '../support/service.ts'
import { count, openSession, sql } from '../support/sql.ts'

const KEY = { scope: 'shop', operation: 'ship', key: 'key' }

t.test('the migration stands alone, may run many times at once, and then locks nothing', POSTGRES, async (t) => {
  const url = await emptyDatabase()
  await times(6, () => sql(url, migration))
  const writer = await openSession(url)
  t.teardown(() => writer.end())
  await writer.query('BEGIN; DELETE FROM idempotency_keys')
  await t.resolves(sql(url, `SET lock_timeout = 500; ${migration}`))
})

t.test('without either of its indexes no write commits, and the error names the cause', POSTGRES, async (t) => {
  for (const [name, drop] of [
    ['idempotency_keys_pkey', 'ALTER TABLE idempotency_keys DROP CONSTRAINT'],
    ['idempotency_keys_identity', 'DROP INDEX'],
  ]) {
    const pool = await transactionalPool(t, { max: 1 })
    const hosts = await times(2, (index) => startHost(t, { pool, route: { batch: index === 1 } }))
    await once(pool, KEY, addNote)
    await pool.query(`${drop} ${name}`)
    await t.rejects(once(pool, { ...KEY, key: 'new' }, addNote), { code: 'unavailable', message: new RegExp(name) })
    for (const host of hosts) t.equal(verdict(await host.send('new')), '503 unavailable')
    t.strictSame(await stored(pool), ONE)
  }
})

t.test('a key is saved where it is looked up, whatever role or search path the function sets', POSTGRES, async (t) => {
  const pool = await transactionalPool(t, { max: 1 })
  await sql(pool.url, `CREATE SCHEMA tenant; SET search_path = tenant; ${migration}`)
  const changes = [
    'SET LOCAL search_path = tenant',
    'SET search_path = tenant',
    'SET LOCAL ROLE pg_monitor',
    'SET ROLE pg_monitor',
  ]
  for (const key of changes) {
    for (const replayed of [false, true])
      t.equal((await once(pool, { ...KEY, key }, async (tx) => void (await tx.query(key)))).replayed, replayed, key)
  }
  t.strictSame(
    [await count(pool.url, 'public.idempotency_keys'), await count(pool.url, 'tenant.idempotency_keys')],
    [4, 0],
  )
})

t.test("the connection's own search path survives a commit, however it is spelt", POSTGRES, async (t) => {
  const pool = await transactionalPool(t, { max: 1 })
  await pool.query(`CREATE SCHEMA "a, ""B"";"; CREATE SCHEMA "c;'d"`)
  await pool.query("SELECT set_config('search_path', $1, false)", [`"a, ""B"";" ,C;'d,$user,PUBLIC`])
  await once(pool, KEY, addNote)
  t.strictSame((await pool.query('SELECT to_json(current_schemas(false)) AS path')).rows, [
    { path: ['a, "B";', "c;'d", 'public'] },
  ])
})

t.test('prune forgets only the older keys, in steps that fit a short statement_timeout', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  await once(pool, KEY, addNote)
  // The trigger makes 10,000 keys as slow to delete as millions are.
  await pool.query(`
    INSERT INTO idempotency_keys SELECT now() - interval '2 days', 200, 'shop', 'ship', '', n, '', '{}', repeat('x', 1000) FROM generate_series(1, 10000) n;
    CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql
      AS $$ BEGIN PERFORM pg_sleep(0.1) WHERE OLD.idempotency_key LIKE '%000' OR OLD.idempotency_key LIKE '%500'; RETURN OLD; END $$;
    CREATE TRIGGER slowly BEFORE DELETE ON idempotency_keys FOR EACH ROW EXECUTE FUNCTION slowly()`)
  const strict = await transactionalPool(t, { connectionString: pool.url, statement_timeout: 1500 })
  t.equal(await prune(strict, new Date(Date.now() - 86_400_000)), 10_000)
  t.strictSame(await stored(pool), ONE)
  await prune(pool, new Date(Date.now() + 1000))
  t.equal((await once(pool, KEY, addNote)).replayed, false)
})

t.test('keys that 0.1 stored replay, and 0.1 finds and cannot repeat ours', POSTGRES, async (t) => {
  const url = await emptyDatabase()
  const released = readFileSync(`${ROOT}migrations/0002_idempotency_keys.sql`, 'utf8')
  await sql(url, released + readFileSync(new URL('keys-of-0.1.sql', import.meta.url), 'utf8'))
  const pool = await transactionalPool(t, { connectionString: url })
  const host = await startHost(t, {
    pool,
    async setUp(app) {
      const handler = async (_request, tx) => ({ status: 201, body: await addNote(tx) })
      const params = { type: 'object', properties: { id: { type: 'integer' }, name: { type: 'string' } } }
      const body = { type: 'object', properties: { copies: { type: 'integer', default: 1 } } }
      app.put('/folders/:name/notes/:id', app.idempotent({ operation: 'putNote', schema: { params, body }, handler }))
      app.post('/ping', app.idempotent({ operation: 'ping', handler }))
    },
  })
  const send = (method, url, payload, key = 'old') =>
    host.app.inject({ method, url, payload, headers: { 'idempotency-key': key, 'x-user': 'ann' } })
  const putNote = (key?) =>
    send('PUT', '/folders/caf%C3%A9/notes/007?b=2&a=1&a=0', { z: [1.5, { y: null }], text: 'é' }, key)
  for (const { statusCode, body, headers } of [
    await putNote(),
    await send('POST', '/ping', {}),
    await send('POST', '/ping', undefined),
  ]) {
    t.strictSame(
      { statusCode, body, location: headers.location, type: headers['content-type'] },
      { statusCode: 200, body: '{"id":9}', location: '/notes/9', type: 'application/json; charset=utf-8' },
    )
  }
  t.strictSame(await stored(pool), { ...NOTHING, keys: 2 })

  await sql(url, `UPDATE idempotency_keys SET headers = '{"set-cookie":"session=secret"}' WHERE operation = 'ping'`)
  const replay = await send('POST', '/ping', {})
  t.strictSame([replay.statusCode, replay.headers['set-cookie']], [200, undefined], 'but for a cookie that it stored')

  // A 0.1 replica runs its own SQL again as it starts, and calls its own procedures.
  const { body } = await putNote('new')
  await sql(url, released)
  const [old] = await sql(url, "SELECT * FROM idempotency_keys WHERE operation = 'putNote' AND idempotency_key = 'old'")
  const address = `'ann', 'putNote', '${old.path_digest}', 'new'`
  const [{ claim }] = await sql(url, `CALL claim_idempotency_key(${address}, NULL)`)
  t.hasStrict(JSON.parse(claim), { input: old.input_digest, response: { status: 201, body } })
  await t.rejects(sql(url, `CALL save_idempotency_key(${address}, '', 201, '{}', '')`), { code: '23505' })
  t.equal((await putNote('new')).statusCode, 200)
})
