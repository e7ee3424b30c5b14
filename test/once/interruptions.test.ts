// Each timeout and limit of pg, Postgres and PgBouncer, and each way to cut a connection, at each point of a write.
import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { insertNote, ONE, startHost, stored, transactionalPool } from '../support/host.ts'
import { times, verdict } from '../support/http.ts'
import { startPgBouncer } from '../support/pgbouncer.ts'
import { needs, until } from '../support/programs.ts'
import { seededRandom } from '../support/random.ts'
import { openSession, sql } from '../support/sql.ts'

t.test("a pool's query_timeout on a locked row gives 503, and then one row", POSTGRES, async (t) => {
  // The migration and the final count have a pool of their own, so that the timeout cannot cut them short.
  const patient = await transactionalPool(t)
  const pool = new pg.Pool({ connectionString: patient.url, query_timeout: 300, max: 1 }).on('error', () => {})
  t.teardown(() => pool.end())
  const host = await startHost(t, { pool, migrate: false })
  const blocker = await openSession(patient.url)
  await blocker.query('SELECT pg_advisory_lock(1)')
  host.handler = async (request, tx) => {
    const result = await insertNote(request, tx)
    await tx.query('SELECT pg_advisory_xact_lock(1)')
    return result
  }
  t.equal(verdict(await host.send('key')), '503 unavailable')
  await sleep(600)
  await blocker.end()
  // The abandoned backend keeps the pool's only write slot until it has noticed that its caller has gone.
  await until(async () => (await host.send('key')).status < 300, 'the retry to succeed')
  t.strictSame(await stored(patient), ONE)
})

const LIMIT_MS = 150
const setting = (name) => ({ pool: { options: `-c ${name}=${LIMIT_MS}` } })
const signalling = (signal) => ({
  strike: `SELECT ${signal}(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`,
})

const INTERRUPTIONS: Record<string, any> = {
  "the route's timeout": { route: { timeout: 2 * LIMIT_MS } },
  query_timeout: { pool: { query_timeout: LIMIT_MS } },
  'query_timeout on a pipelined pool': { pool: { query_timeout: LIMIT_MS, pipeline: true } },
  "the pool's own limits": {
    pool: { max: 1, connectionTimeoutMillis: LIMIT_MS, maxUses: 3, maxLifetimeSeconds: 1, idleTimeoutMillis: 1 },
  },
  statement_timeout: setting('statement_timeout'),
  lock_timeout: setting('lock_timeout'),
  idle_in_transaction_session_timeout: setting('idle_in_transaction_session_timeout'),
  idle_session_timeout: setting('idle_session_timeout'),
  transaction_timeout: { ...setting('transaction_timeout'), since: 17 },
  'a cancelled query': signalling('pg_cancel_backend'),
  'a terminated backend': signalling('pg_terminate_backend'),
  ...Object.fromEntries(
    ['query_timeout', 'idle_transaction_timeout', 'query_wait_timeout', 'client_idle_timeout'].map((name) => [
      `PgBouncer's ${name}`,
      { bouncer: { [name]: LIMIT_MS / 1000, default_pool_size: 3 } },
    ]),
  ),
}

const POINTS = [
  'nowhere',
  'before the first query',
  'in a query',
  'on a lock',
  'between queries',
  'in the save',
  'in the commit',
]
const STALL_MS = 4 * LIMIT_MS

// The first attempt's response names the point at which the key's own triggers stall.
const STALLS = `
  CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_ARGV[0] = 'in the commit' AND TG_WHEN = 'BEFORE' THEN SET CONSTRAINTS ALL DEFERRED;
    ELSIF NEW.headers ->> 'stall' = TG_ARGV[0] THEN PERFORM pg_sleep(${STALL_MS / 1000}); END IF;
    RETURN NEW;
  END $$;
  CREATE TRIGGER in_save BEFORE INSERT ON idempotency_keys FOR EACH ROW EXECUTE FUNCTION stall('in the save');
  CREATE TRIGGER defer BEFORE INSERT ON idempotency_keys FOR EACH ROW EXECUTE FUNCTION stall('in the commit');
  CREATE CONSTRAINT TRIGGER in_commit AFTER INSERT ON idempotency_keys INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall('in the commit')`

for (const [name, { pool: config, route, strike, bouncer, since = 0 }] of Object.entries(INTERRUPTIONS)) {
  const options = { skip: POSTGRES.skip || (bouncer && needs('pgbouncer').skip) }
  t.test(`a 2xx means one commit, whatever ${name} interrupts`, options, async (t) => {
    const { url } = await transactionalPool(t)
    const [{ server_version }] = await sql(url, `${STALLS}; SHOW server_version`)
    if (parseInt(server_version) < since) return t.comment(`Postgres ${server_version} has no such setting`)
    const pooler = bouncer && (await startPgBouncer(url, bouncer))
    if (pooler) t.teardown(pooler.stop)
    const pool = new pg.Pool({ connectionString: pooler?.url ?? url, ...config }).on('error', () => {})
    t.teardown(() => pool.end())
    const hosts = await times(2, (index) =>
      startHost(t, { pool, migrate: false, route: { ...route, batch: index === 1 } }),
    )

    const random = seededRandom(name)
    const keys = POINTS.flatMap((point) =>
      hosts.map((host, index) => ({
        key: `${point} ${index}`,
        point,
        host,
        swallows: random.chance(0.5),
        delay: random.below(300),
      })),
    )
    const stalled = new Set()
    async function handler(request, tx) {
      const { key, point, swallows } = keys.find(({ key }) => key === request.body.text)
      const stall = stalled.has(key) ? 'nowhere' : (stalled.add(key), point)
      const query = (text) => tx.query(text).catch((error) => (swallows ? undefined : Promise.reject(error)))
      if (stall === 'before the first query') await sleep(STALL_MS)
      const result = await insertNote(request, tx)
      if (stall === 'in a query') await query(`SELECT pg_sleep(${STALL_MS / 1000})`)
      if (stall === 'on a lock') await query('SELECT pg_advisory_xact_lock(1)')
      if (stall === 'between queries') await sleep(STALL_MS)
      await query('SELECT')
      return { ...result, headers: { stall } }
    }
    for (const host of hosts) host.handler = handler

    const blocker = await openSession(url)
    await blocker.query('SELECT pg_advisory_lock(1)')
    const disturbing = (async () => {
      for (let round = 0; round < 8; round++) await sleep(100).then(() => strike && blocker.query(strike))
      await blocker.end()
    })()
    const answers = await times(keys.length, async (index) => {
      const { key, host, delay } = keys[index]
      await sleep(delay)
      return until(async () => {
        const response = await host.send(key, { text: key })
        return response.status < 300 && response.body
      }, `an answer for "${key}"`)
    })
    await disturbing

    t.strictSame(
      await sql(url, 'SELECT * FROM notes ORDER BY id'),
      answers.sort((a, b) => a.id - b.id),
    )
    const leftOpen = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'"
    await t.resolves(until(async () => (await sql(url, leftOpen)).length === 0, 'open transactions to end', 3000))
  })
}
