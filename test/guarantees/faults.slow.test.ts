import t from 'tap'
import { needs } from '../support/programs.js'
import { ROOT } from '../support/service.js'
import { sql } from '../support/sql.js'
import { check } from './checker.js'
import { FAULTS } from './faults.js'
import { runTrial } from './trial.js'
import { startWorld } from './world.js'

const PROGRAMS = needs('postgres', 'pgbouncer', 'nginx')
const kindsIn = (breaches) => Object.keys(breaches).filter((kind) => breaches[kind].length > 0)

async function worldFor(t, nodeOptions?) {
  const world = await startWorld(nodeOptions)
  t.teardown(world.stop)
  return world
}

t.test('the guarantee holds through every kind of fault', PROGRAMS, async (t) => {
  const { summary, breaches } = await runTrial(await worldFor(t), { seed: 'short', faults: Object.keys(FAULTS).length })
  t.comment(JSON.stringify(summary))
  t.strictSame(
    Object.values(breaches).flatMap((found) => found.slice(0, 3)),
    [],
  )
  for (const status of [0, 200, 201, 404, 409, 503])
    t.ok(summary.statuses[status] > 0, `the clients met status ${status}`)
})

t.test('the checker finds duplicates when the unique constraint is dropped', PROGRAMS, async (t) => {
  const world = await worldFor(t)
  await sql(
    world.cluster.url,
    'ALTER TABLE orders DROP CONSTRAINT orders_idempotency_key_unique; CREATE INDEX ON orders (tenant, idempotency_key)',
  )
  const { breaches } = await runTrial(world, { seed: 'short', faults: 2, kinds: ['answer to a commit cut'] })
  t.ok(breaches.duplicate.length > 0)
})

t.test('the checker finds lost orders when the answer is sent before the commit', PROGRAMS, async (t) => {
  const world = await worldFor(t, [`--import=${ROOT}test/guarantees/answer-before-commit.js`])
  const { breaches } = await runTrial(world, { seed: 'short', faults: 3, kinds: ['replica killed'] })
  t.ok(breaches.lost.length > 0)
})

t.test('the checker finds each other kind of breach in a made-up history', async (t) => {
  const row = {
    id: '1',
    tenant: 'a',
    idempotency_key: 'k',
    item: 'a k',
    quantity: 1,
    status: 'pending',
    created_at: new Date(0),
  }
  const created = { tenant: 'a', path: '/orders', key: 'k', status: 201, text: JSON.stringify({ ...row, id: 1 }) }
  const kindsWith = (change) => kindsIn(check([created, { ...created, status: 200, ...change }], [row]))
  t.strictSame(kindsWith({}), [])
  t.strictSame(kindsWith({ status: 201 }), ['duplicate'])
  t.strictSame(kindsWith({ text: `${created.text} ` }), ['inconsistent'])
  t.strictSame(kindsWith({ tenant: 'b' }), ['lost', 'crossed'])
  t.strictSame(kindsWith({ path: '/orders/1/cancel' }), ['lost'])
  t.strictSame(kindsWith({ status: 500 }), ['failed'])
  t.strictSame(kindsWith({ key: 'other', status: 503 }), ['stuck'])
})
