import t from 'tap'
import { times } from '../support/http.ts'
import { needs } from '../support/programs.ts'
import { ROOT } from '../support/service.ts'
import { openSession, sql } from '../support/sql.ts'
import { kindsIn } from './checker.ts'
import { FAULTS } from './faults.ts'
import { PATRONI_FAULTS, startPatroni } from './patroni.ts'
import { runTrial } from './trial.ts'
import { asService, BACKEND_LIMIT, ONE_IMPATIENT_REPLICA, SERVICE, startWorld } from './world.ts'

const PROGRAMS = ['postgres', 'pgbouncer', 'nginx', 'envsubst']
const seed = 'short'
const only = (kind) => ({ [kind]: FAULTS[kind] })
const examplesOf = (breaches) =>
  Object.entries<string[]>(breaches).flatMap(([kind, found]) =>
    found.slice(0, 3).map((example) => `${kind}: ${example}`),
  )

async function worldFor(t, options?) {
  const world = await startWorld({ urlOptions: ONE_IMPATIENT_REPLICA, ...options })
  t.teardown(world.stop)
  return world
}

t.test('the guarantee holds through every kind of fault', needs(...PROGRAMS), async (t) => {
  const { summary, breaches } = await runTrial(await worldFor(t), { seed, faults: FAULTS })
  t.comment(JSON.stringify(summary))
  t.strictSame(examplesOf(breaches), [])
  for (const status of [0, 200, 201, 404, 409, 503])
    t.ok(summary.statuses[status] > 0, `the clients met status ${status}`)
})

t.test("it holds when Patroni's leader is killed", needs(...PROGRAMS, 'patroni', 'etcd', 'haproxy'), async (t) => {
  const world = await worldFor(t, { startDatabase: startPatroni })
  const { summary, breaches } = await runTrial(world, { seed, faults: PATRONI_FAULTS })
  t.comment(JSON.stringify(summary))
  t.strictSame(examplesOf(breaches), [])
  t.ok(summary.statuses[201] > 0 && summary.statuses[503] > 0, 'the clients wrote, and met the outage')
})

t.test('the checker finds duplicates when the unique constraint does not hold', needs(...PROGRAMS), async (t) => {
  const world = await worldFor(t)
  // The service refuses to write without the constraint, so one that every row passes takes its name.
  await sql(
    world.cluster.url,
    `ALTER TABLE orders DROP CONSTRAINT orders_idempotency_key_unique,
     ADD CONSTRAINT orders_idempotency_key_unique UNIQUE (tenant, idempotency_key, id)`,
  )
  // Only a race makes a duplicate, so a slow machine must send as many requests as a fast one.
  const { breaches } = await runTrial(world, { seed, faults: only('answer to a commit cut'), count: 2, requests: 8000 })
  t.ok(breaches.duplicate.length > 0, `${breaches.duplicate.length} duplicates`)
})

t.test('the checker finds lost orders when the answer is sent before the commit', needs(...PROGRAMS), async (t) => {
  const world = await worldFor(t, { nodeOptions: [`--import=${ROOT}test/guarantees/answer-before-commit.js`] })
  const { breaches } = await runTrial(world, { seed, faults: only('replica killed'), count: 3 })
  t.ok(breaches.lost.length > 0)
})

t.test(
  'the checker finds missed events when the feed does not wait for open writers',
  needs(...PROGRAMS),
  async (t) => {
    const world = await worldFor(t)
    // The feed finds the open writers in pg_locks, which this hides behind a view that shows none.
    await sql(
      world.cluster.url,
      `CREATE VIEW public.pg_locks AS SELECT * FROM pg_catalog.pg_locks WHERE false;
     GRANT SELECT ON public.pg_locks TO ${SERVICE};
     ALTER ROLE ${SERVICE} SET search_path = public, pg_catalog`,
    )
    world.proxy.cutAll()
    const { breaches } = await runTrial(world, { seed, faults: only('keys held') })
    t.strictSame(kindsIn(breaches), ['missed event'])
  },
)

t.test('the checker notices when backends pile up', needs(...PROGRAMS), async (t) => {
  async function leak({ world }) {
    const sessions = await times(BACKEND_LIMIT, () => openSession(asService(world.cluster.url)))
    await Promise.all(sessions.map((session) => session.query('SELECT pg_sleep(2)').finally(() => session.end())))
  }
  const { breaches } = await runTrial(await worldFor(t), { seed, faults: { leak } })
  t.strictSame(kindsIn(breaches), ['too many backends'])
})
