// Whatever a handler does, its key ends up either free or fully stored.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { afterWriting, fail, gate, insertNote, NOTHING, ONE, startHost } from '../support/host.ts'
import { tally, timed, times, verdict } from '../support/http.ts'
import { until } from '../support/programs.ts'

const never = () => new Promise(() => {})

const FAULTS: [string, (request, tx) => unknown, number, RegExp, 'hangs'?][] = [
  ['throws before it writes', fail, 500, /hostError.*boom/],
  ['throws after it writes', afterWriting(fail), 500, /hostError.*boom/],
  [
    'swallows an SQL error',
    afterWriting((result, tx) => tx.query('SELECT 1/0').catch(() => result)),
    500,
    /went on after an SQL error/,
  ],
  [
    'hits 23505 on its own table',
    afterWriting(({ body }, tx) => tx.query("INSERT INTO notes VALUES ($1, '')", [body.id])),
    500,
    /hostError.*notes_pkey/,
  ],
  [
    'writes and returns a 4xx',
    afterWriting(() => ({ status: 402, body: { reason: 'no funds' } })),
    402,
    /^{"reason":"no funds"}$/,
  ],
  [
    'returns a body that cannot be serialized',
    afterWriting(() => ({ status: 201, body: {} })),
    500,
    /hostError.*required/,
  ],
  [
    'returns a header that cannot be sent',
    afterWriting((result) => ({ ...result, headers: { a: '\n' } })),
    500,
    /hostError.*header/,
  ],
  ['returns no status', afterWriting(({ body }) => body), 500, /must return/],
  [
    'commits in the middle of a string',
    afterWriting((_, tx) => tx.query("SELECT ';'; /* ; */ COMMIT; SELECT 1")),
    500,
    /plugin ends the transaction/,
  ],
  [
    'swallows the refusal of its ROLLBACK',
    afterWriting((result, tx) => tx.query('ROLLBACK').catch(() => result)),
    500,
    /plugin ends the transaction/,
  ],
  [
    'passes too few parameters',
    afterWriting((_, tx) => tx.query('SELECT $1::int, $2::int', [1])),
    500,
    /hostError.*supplies 1 param/,
  ],
  [
    'returns over 1 MiB',
    afterWriting(() => ({ status: 201, body: { id: 1, text: 'é'.repeat(600_000) } })),
    500,
    /hostError.*responseLimit/,
  ],
  ['commits by itself', afterWriting((_, tx) => tx.query(' commit')), 500, /plugin ends the transaction/],
  ['never returns', afterWriting(never), 503, /"code":"unavailable"/, 'hangs'],
  [
    'is stuck in a query',
    afterWriting((_, tx) => tx.query('SELECT pg_sleep(60)')),
    503,
    /"code":"unavailable"/,
    'hangs',
  ],
  [
    'loses its connection',
    afterWriting((_, tx) => tx.query('SELECT pg_terminate_backend(pg_backend_pid())')),
    503,
    /"code":"unavailable"/,
  ],
]

for (const [setting, route, poolConfig] of [
  ['by default', {}, {}],
  ['batched, on a pipelined pool', { batch: true }, { pipeline: true }],
] as const) {
  t.test(setting, POSTGRES, async (t) => {
    const patient = await startHost(t, { route, poolConfig })
    const hasty = await startHost(t, { route: { timeout: 1500, ...route }, pool: patient.pool })
    for (const [index, [name, handler, status, text, hangs]] of FAULTS.entries()) {
      const host = hangs ? hasty : patient
      t.test(`a handler that ${name} stores nothing`, async (t) => {
        host.handler = handler
        t.match(await host.send(name), { status, text })
        t.strictSame(await host.stored(), { notes: index, keys: index })
        host.handler = insertNote
        t.equal((await host.send(name)).status, 201)
      })
    }
  })
}

t.test('a handler that edits its input causes no mismatch, and runs again on the original', POSTGRES, async (t) => {
  const host = await startHost(t)
  host.handler = async (request, tx) => {
    request.body.text += '!'
    if (host.runs < 4) await tx.query(`DO $$ BEGIN RAISE SQLSTATE '${host.runs % 2 ? '40001' : '40P01'}'; END $$`)
    return insertNote(request, tx)
  }
  t.hasStrict(await host.send('key'), { status: 201, body: { text: 'hello!' } })
  t.strictSame([(await host.send('key')).status, host.runs, await host.stored()], [200, 4, ONE])
})

t.test('a kept tx refuses to work', POSTGRES, async (t) => {
  const patient = await startHost(t)
  const hasty = await startHost(t, { route: { timeout: 1500 }, pool: patient.pool })
  for (const [host, ending, status] of [
    [patient, (result) => result, 201],
    [hasty, never, 503],
  ] as const) {
    let kept
    host.handler = (request, tx) => afterWriting(ending)(request, (kept = tx))
    t.equal((await host.send(`ends in ${status}`)).status, status)
    await t.rejects(kept.query("INSERT INTO notes (text) VALUES ('late')"))
  }
  t.strictSame(await patient.stored(), ONE)
})

t.test('a handler that returns after its timeout commits nothing', POSTGRES, async (t) => {
  for (const poolConfig of [{}, { pipeline: true }]) {
    const host = await startHost(t, { route: { timeout: 300 }, poolConfig })
    host.handler = afterWriting((result) => sleep(400, result))
    t.equal(verdict(await host.send('key')), '503 unavailable')
    await sleep(500)
    t.strictSame(await host.stored(), NOTHING)
  }
})

t.test('a savepoint lets a handler go on after an error', POSTGRES, async (t) => {
  const host = await startHost(t)
  host.handler = async (request, tx) => {
    await tx.query('SAVEPOINT risky')
    await tx.query('SELECT 1/0').catch(() => tx.query('ROLLBACK TO SAVEPOINT risky'))
    return insertNote(request, tx)
  }
  t.equal((await host.send('key')).status, 201)
})

t.test('when the client disconnects midway, its retry gets the one result', POSTGRES, async (t) => {
  const host = await startHost(t)
  const hasLeft = gate()
  host.handler = afterWriting((result) => hasLeft.then(() => sleep(200, result)))
  const leaving = new AbortController()
  const first = host.send('key', undefined, {}, { signal: leaving.signal })
  await until(() => host.runs, 'the handler')
  leaving.abort()
  await t.rejects(first)
  hasLeft.open()
  t.strictSame([(await host.send('key')).status, host.runs, await host.stored()], [200, 1, ONE])
})

t.test('200 requests with one key, on two apps that share two connections', POSTGRES, async (t) => {
  const one = await startHost(t, { poolConfig: { max: 2 } })
  const hosts = [one, await startHost(t, { pool: one.pool })]
  const slow = gate()
  for (const host of hosts)
    host.handler = afterWriting((result) => (result.body.text === 'slow' ? slow.then(() => result) : result))

  const storm = times(200, (index) => hosts[index % 2].send('key', { text: 'slow' }))
  await until(() => hosts[0].runs + hosts[1].runs, 'the handler')
  t.strictSame(
    tally(await times(20, (index) => hosts[index % 2].send(`other ${index}`))),
    { 201: 20 },
    'other keys go on',
  )
  slow.open()
  t.strictSame(tally(await storm), { 200: 199, 201: 1 })
  t.strictSame(await one.stored(), { notes: 21, keys: 21 })
  t.ok(hosts[0].runs + hosts[1].runs <= 22, 'each app starts the handler at most once for the key')
})

t.test('a retry gives up with 409 after five seconds, in the same process or another', POSTGRES, async (t) => {
  const one = await startHost(t, { route: { timeout: 20_000 } })
  const other = await startHost(t, { route: { timeout: 20_000 }, pool: one.pool })
  const [hasWritten, mayCommit] = [gate(), gate()]
  one.handler = afterWriting((result) => (hasWritten.open(), mayCommit.then(() => result)))
  const first = one.send('key')
  await hasWritten
  for (const response of await Promise.all([timed(one.send('key')), timed(other.send('key'))])) {
    t.equal(verdict(response), '409 conflict')
    t.ok(response.seconds > 4.9 && response.seconds < 8, `after ${response.seconds} s`)
  }
  mayCommit.open()
  t.equal((await first).status, 201)
})

t.test('when the first request fails, a waiting retry runs', POSTGRES, async (t) => {
  const host = await startHost(t)
  host.handler = (request, tx) => (host.runs === 1 ? sleep(200).then(fail) : insertNote(request, tx))
  t.strictSame(tally(await times(10, () => host.send('key'))), { 200: 8, 201: 1, 500: 1 })
})

t.test('a slow handler that meets a serialization failure still runs again', POSTGRES, async (t) => {
  const host = await startHost(t, { route: { timeout: 20_000 } })
  const lateFailure = "DO $$ BEGIN PERFORM pg_sleep(5.1); RAISE SQLSTATE '40001'; END $$"
  host.handler = (request, tx) => (host.runs === 1 ? tx.query(lateFailure) : insertNote(request, tx))
  t.equal((await host.send('key')).status, 201)
})

t.test('a crowd that waits for locks slows its tries, so that it cannot fill the pool', POSTGRES, async (t) => {
  const host = await startHost(t)
  host.handler = (_request, tx) => tx.query("DO $$ BEGIN RAISE SQLSTATE '55P03'; END $$")
  t.strictSame(tally(await times(200, (index) => host.send(`key ${index}`))), { 409: 200 })
  // Each would try some 40 times if it were alone.
  t.ok(host.runs < 200 * 20, `${host.runs} tries`)
})
