import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { addNote, gate, NOTHING, ONE, startApp } from '../support/host.ts'
import { tally, times, verdict } from '../support/http.ts'
import { until } from '../support/programs.ts'

t.test("key finds a webhook's event id", POSTGRES, async (t) => {
  const host = await startApp(t, { idempotent: { key: ({ body }) => body.id } })
  await times(3, (index) => host.send(`ignored ${index}`, { id: 'evt, "é"' }))
  t.equal(verdict(await host.send('ignored', {})), '422 missing-idempotency-key')
  for (const id of [7, '', 'undefined', 'a\0'])
    t.equal(verdict(await host.send('ignored', { id })), '422 invalid-idempotency-key')
  t.strictSame(await host.stored(), ONE)
})

t.test('without required, a request with no key runs in a transaction and stores none', POSTGRES, async (t) => {
  const host = await startApp(t, { idempotent: { required: false } })
  for (const key of [undefined, undefined, 'key', 'key']) await host.send(key)
  t.equal(verdict(await host.send('')), '422 missing-idempotency-key')
  host.handler = async () => Promise.reject(await addNote(host.pool))
  t.equal((await host.send(undefined)).status, 500)
  t.strictSame(await host.stored(), { notes: 3, keys: 1 })
})

t.test('commitOn commits and replays a refusal', POSTGRES, async (t) => {
  const host = await startApp(t, { idempotent: { commitOn: [402] } })
  host.handler = async ({ body }, reply) => reply.code(body.status).send(await addNote(host.pool))
  t.equal((await host.send('key', { status: 403 })).status, 403)
  t.strictSame(await host.stored(), NOTHING)
  const first = await host.send('key', { status: 402 })
  t.hasStrict(await host.send('key', { status: 402 }), {
    status: 402,
    text: first.text,
    headers: { 'idempotent-replayed': 'true' },
  })
  t.strictSame(await host.stored(), ONE)
})

t.test('responseLimit is exact, and a large response replays whole', POSTGRES, async (t) => {
  const host = await startApp(t, { idempotent: { responseLimit: 3_000_000 } })
  host.handler = async ({ body }) => (await addNote(host.pool), `'\\"`.repeat(1_000_000) + body.extra)
  t.match(await host.send('key', { extra: 'x' }), { status: 500, text: /over 3000000 bytes/ })
  const [first, again] = [await host.send('key', { extra: '' }), await host.send('key', { extra: '' })]
  t.ok(first.text.length === 3_000_000 && first.text === again.text)
  t.strictSame(await host.stored(), ONE)
})

t.test('under serializable isolation, handlers that collide run again from a clean reply', POSTGRES, async (t) => {
  const host = await startApp(t, { idempotent: { isolation: 'serializable' } })
  const twoHaveRead = gate()
  let reads = 0
  host.handler = async (_request, reply) => {
    reply.header(`x-run-${host.runs}`, 'yes')
    const { rows } = await host.pool.query('SELECT count(*) FROM notes')
    if (++reads === 2) twoHaveRead.open()
    await twoHaveRead
    return addNote(host.pool, rows[0].count)
  }
  const responses = await times(6, (index) => host.send(`key ${index}`))
  t.strictSame(responses.map(({ body }) => body.text).sort(), ['0', '1', '2', '3', '4', '5'])
  t.ok(host.runs > 6)
  for (const { headers } of responses)
    t.equal(Object.keys(headers).filter((name) => name.startsWith('x-run')).length, 1)
})

t.test('a handler that has sent does not run again: a failed commit is a 409', POSTGRES, async (t) => {
  const host = await startApp(t)
  await host.pool.query(`
    CREATE FUNCTION collide() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '40001'; END $$;
    CREATE CONSTRAINT TRIGGER collide AFTER INSERT ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION collide()`)
  host.handler = async (_request, reply) =>
    reply
      .code(201)
      .header('location', '/notes/1')
      .send(await addNote(host.pool))
  const response = await host.send('key')
  t.strictSame(
    { verdict: verdict(response), location: response.headers.location, runs: host.runs, stored: await host.stored() },
    { verdict: '409 conflict', location: undefined, runs: 1, stored: NOTHING },
  )
})

t.test('path parameters scope a key by their position and validated value', POSTGRES, async (t) => {
  const withParameter = (name, pool?) =>
    startApp(t, {
      pool,
      url: `/accounts/:${name}/notes`,
      route: { schema: { params: { type: 'object', properties: { [name]: { type: 'integer' } } } } },
    })
  const before = await withParameter('id')
  const after = await withParameter('accountId', before.pool)
  const idFrom = async (host, account) => (await host.send('key', {}, { path: `/accounts/${account}/notes` })).body.id
  t.strictSame(
    [await idFrom(before, '7'), await idFrom(after, '7'), await idFrom(after, '007'), await idFrom(after, '8')],
    [1, 1, 1, 2],
  )

  // The two lock different names, so only the second unique index can settle this race.
  for (const host of [before, after]) host.handler = async () => sleep(200, await addNote(host.pool))
  const [one, other] = await Promise.all([idFrom(before, '9'), idFrom(after, '9')])
  t.equal(one, other)
  t.strictSame(await before.stored(), { notes: 3, keys: 3 })
})

t.test('keyFor is the same for a key, and differs by name, key, scope, path and operation', POSTGRES, async (t) => {
  const one = await startApp(t, { url: '/:id', idempotent: { required: false } })
  const other = await startApp(t, { url: '/:id', pool: one.pool, idempotent: { operation: 'other' } })
  for (const host of [one, other])
    host.handler = ({ idempotency, body }, reply) => reply.code(400).send(idempotency.keyFor(body.name))
  const keyFor = async ({ host = one, key = 'key', name = 'charge', path = '/1', user = 'ann' }: any) =>
    (await host.send(key ?? undefined, { name }, { path, headers: { 'x-user': user } })).text
  // A provider would charge again if an upgrade changed this value.
  const parts = ['ann', 'createNote', 'key', '["1"]', 'charge']
  t.equal(await keyFor({}), createHash('sha256').update(parts.join('\0')).digest('base64url'))
  const variants = [
    {},
    { name: 'refund' },
    { key: 'other' },
    { user: 'bob' },
    { path: '/2' },
    { host: other },
    { key: null },
    { key: null },
  ]
  t.equal(new Set(await Promise.all(variants.map(keyFor))).size, variants.length)
})

t.test('at the timeout the signal aborts, and nothing that the handler does later counts', POSTGRES, async (t) => {
  await times(2, async (index) => {
    const queriesFirst = index === 1
    // The 503 is held back until the handler has sent too, so that the two answers always compete.
    const hasSent = gate()
    const host = await startApp(t, {
      idempotent: { timeout: 2000 },
      route: { onSend: (_request, _reply, payload) => hasSent.then(() => payload) },
    })
    let late
    host.handler = async ({ idempotency: { signal } }, reply) => {
      if (queriesFirst) await addNote(host.pool)
      await sleep(60_000, null, { signal }).catch(() => sleep(20))
      late = await addNote(host.pool).catch((error) => error.message)
      setImmediate(hasSent.open)
      return reply.code(201).send({})
    }
    t.equal(verdict(await host.send('key')), '503 unavailable')
    t.match(late, /given up/)
    t.strictSame(await host.stored(), NOTHING)
  })
})

t.test('handlers that first make a slow outside call hold no connection', POSTGRES, async (t) => {
  const host = await startApp(t)
  const outsideCall = gate()
  host.handler = async () => (await outsideCall, addNote(host.pool))
  const payments = times(30, (index) => host.send(`key ${index}`))
  await until(() => host.runs >= 30, 'every handler to start')
  t.equal(host.pool.idleCount, host.pool.totalCount)
  outsideCall.open()
  t.strictSame({ statuses: tally(await payments), runs: host.runs }, { statuses: { 200: 30 }, runs: 30 })
})
