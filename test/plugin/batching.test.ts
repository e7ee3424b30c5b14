// Requests that share a transaction must not share their troubles.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { afterWriting, fail, insertNote, startHost } from '../support/host.ts'
import { tally, times } from '../support/http.ts'

t.test('a batch shares a transaction, and a handler that fails or declines does so alone', POSTGRES, async (t) => {
  // Requests that trickle in, as they do on a busy machine, would each be a batch of their own.
  const arrived = []
  const preHandler = (_request, _reply, done) => void (arrived.push(done) === 100 && arrived.forEach((go) => go()))
  const host = await startHost(t, { route: { batch: true, preHandler } })
  const runs = {}
  const handler = afterWriting(
    (result) => ({ 10: fail, 20: () => ({ status: 402, body: { reason: '' } }) })[result.body.text]?.() ?? result,
  )
  host.handler = (request, tx) => {
    runs[request.body.text] = (runs[request.body.text] ?? 0) + 1
    return handler(request, tx)
  }
  const responses = await times(100, (index) => host.send(`key ${index}`, { text: String(index) }))
  t.strictSame(
    [tally(responses), await host.stored()],
    [
      { 201: 98, 402: 1, 500: 1 },
      { notes: 98, keys: 98 },
    ],
  )
  t.ok(responses.every(({ status, body }, index) => status !== 201 || body.text === String(index)))
  t.ok((await host.pool.query('SELECT DISTINCT xmin::text FROM notes')).rowCount < 98)
  t.ok(
    Object.values(runs).every((count: number) => count <= 2),
    'no handler runs more than twice',
  )
})

t.test('no handler starts once its batch has timed out', POSTGRES, async (t) => {
  const host = await startHost(t, { route: { batch: true, timeout: 1000 } })
  host.handler = () => sleep(1200, { status: 201, body: { id: 1, text: '' } })
  t.strictSame(tally(await times(20, (index) => host.send(`key ${index}`))), { 503: 20 })
  const runsWhenAnswered = host.runs
  await sleep(1000)
  t.equal(host.runs, runsWhenAnswered)
})

t.test('a retry that has used up its time waiting passes no deadline on to others', POSTGRES, async (t) => {
  const host = await startHost(t, { route: { batch: true, timeout: 3000 } })
  const pauses = { ahead: 200, fresh: 0, retry: 1500 }
  // These keep the queue busy at the moment when the first request fails.
  const ahead = sleep(2000).then(() => times(4, (index) => host.send(`ahead ${index}`, { text: 'ahead' })))
  host.handler = async (request, tx) => {
    if (host.runs === 1) return sleep(2100).then(fail)
    return sleep(pauses[request.body.text]).then(() => insertNote(request, tx))
  }
  const retries = times(2, () => host.send('key', { text: 'retry' }))
  await sleep(2050)
  t.equal((await host.send('fresh', { text: 'fresh' })).status, 201)
  t.strictSame(tally([...(await ahead), ...(await retries)]), { 201: 4, 500: 1, 503: 1 })
})

for (const [name, setTenant] of Object.entries({
  set_config: (tx, text) => tx.query("SELECT set_config('app.tenant', $1, true)", [text]),
  'SET LOCAL': (tx, text) => tx.query(`/* tenant */ set local app.tenant = '${text}'`),
  "a table's trigger": (tx, text) => tx.query('INSERT INTO visits VALUES ($1)', [text]),
  "a routine's dynamic SQL": (tx, text) => tx.query('SELECT become($1)', [text]),
  'a routine of its own': (tx, text) => tx.query('SELECT sign_in($1)', [text]),
})) {
  t.test(`a handler that changes a setting with ${name} runs alone`, POSTGRES, async (t) => {
    const host = await startHost(t, { route: { batch: true } })
    // The routines appear while the app is running.
    await times(10, (index) => host.send(`earlier ${index}`))
    await sleep(1000)
    await host.pool.query(`
      CREATE FUNCTION use_tenant(name text) RETURNS text LANGUAGE sql RETURN set_config('app.tenant', name, true);
      CREATE FUNCTION sign_in(name text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN use_tenant(name); END $$;
      CREATE FUNCTION become(name text) RETURNS void LANGUAGE plpgsql
        AS $$ BEGIN EXECUTE format('SET LOCAL app.tenant = %L', name); END $$;
      CREATE TABLE visits (name text);
      CREATE FUNCTION visit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM sign_in(NEW.name); RETURN NEW; END $$;
      CREATE TRIGGER visit BEFORE INSERT ON visits FOR EACH ROW EXECUTE FUNCTION visit()`)
    host.handler = async ({ body }, tx) => {
      const { rows } = await tx.query("SELECT coalesce(current_setting('app.tenant', true), '') AS seen")
      await setTenant(tx, body.text)
      return { status: 201, body: { id: 1, text: rows[0].seen } }
    }
    const responses = await times(40, (index) => host.send(`key ${index}`, { text: `tenant ${index}` }))
    t.strictSame(
      responses.map(({ body }) => body.text),
      Array(40).fill(''),
    )
  })
}

t.test('an error in SQL is for its own handler alone, even if it looks like a protocol fault', POSTGRES, async (t) => {
  const host = await startHost(t, { route: { batch: true } })
  host.handler = (request, tx) =>
    request.body.text === '7' ? tx.query('SELECT $1::int, $2::int', [1]) : insertNote(request, tx)
  t.strictSame(tally(await times(20, (index) => host.send(`key ${index}`, { text: String(index) }))), {
    201: 19,
    500: 1,
  })
})
