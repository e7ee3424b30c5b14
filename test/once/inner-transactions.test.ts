// Real connections are the oracle: what lent clients do on one connection must be what they would do on their own.
import assert from 'node:assert/strict'
import * as fc from 'fast-check'
import t from 'tap'
import { once } from '../../src/once/index.ts'
import { POSTGRES } from '../support/database.ts'
import { notesIn, transactionalPool } from '../support/host.ts'

const WRITE = "INSERT INTO notes (text) VALUES ('#' || coalesce(current_setting('app.tenant', true), ''))"
// A lent client does not send SET TRANSACTION to Postgres, so it takes the SELECT to show an aborted transaction.
const READ_ONLY = 'SELECT; SET TRANSACTION READ ONLY'

/** The statements that a client has to send for one transaction. Its savepoints share a name, as an ORM's do. */
const { transaction } = fc.letrec<Record<string, string[]>>((tie) => ({
  transaction: fc
    .tuple(
      fc.constantFrom('BEGIN', 'BEGIN', 'BEGIN READ ONLY'),
      tie('work'),
      fc.constantFrom('COMMIT', 'COMMIT', 'ROLLBACK'),
    )
    .map(([begin, work, end]) => [begin, ...work, end]),
  work: fc.array(tie('step'), { maxLength: 3 }).map((steps) => steps.flat()),
  step: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom([WRITE], [WRITE], ["SET LOCAL app.tenant = '#'"], [READ_ONLY]),
    fc
      .tuple(tie('work'), fc.constantFrom(['RELEASE sp'], ['ROLLBACK TO sp'], ['ROLLBACK TO sp', 'RELEASE sp']))
      .map(([work, end]) => ['SAVEPOINT sp', ...work, ...end]),
  ),
}))

/** Clients' statements, shuffled together in runs of a few, with each client's own order kept. */
const script = fc
  .tuple(
    fc.array(fc.oneof({ weight: 5, arbitrary: transaction }, { weight: 1, arbitrary: fc.constant([WRITE]) }), {
      minLength: 2,
      maxLength: 3,
    }),
    fc.iterator(fc.tuple(fc.nat(), fc.integer({ min: 1, max: 4 })), { minLength: Infinity }),
  )
  .map(([statements, turns]) => {
    const queues = statements.map((own, client) => own.map((sql) => ({ client, sql })))
    const steps = []
    for (let left = queues; left.length > 0; left = left.filter((queue) => queue.length > 0)) {
      const [choice, count] = turns.next().value
      steps.push(...left[choice % left.length].splice(0, count))
    }
    return steps.map(({ client, sql }, index) => ({ client, sql: sql.replace('#', `${index};`) }))
  })

/** The second client ends just after the first has made a savepoint, whose name an older one has too. */
const [SAVEPOINT_UNDER_A_COMMIT, SAVEPOINT_UNDER_A_ROLLBACK] = ['COMMIT', 'ROLLBACK'].map((end) => [
  ...['BEGIN', 'SAVEPOINT sp', WRITE].map((sql) => ({ client: 0, sql })),
  { client: 1, sql: 'BEGIN' },
  { client: 0, sql: 'SAVEPOINT sp' },
  { client: 1, sql: end },
  ...['ROLLBACK TO sp', 'COMMIT'].map((sql) => ({ client: 0, sql })),
])

/** Gives each statement's error code, if it has one. With `expected`, it stops at the first surprise, as callers do. */
async function play(pool, steps, expected?) {
  const clients = [await pool.connect(), await pool.connect(), await pool.connect()]
  const codes = []
  try {
    for (const [index, { client, sql }] of steps.entries()) {
      const error = await clients[client].query(sql).then(
        () => undefined,
        (error) => error,
      )
      if (error && expected && error.code !== expected[index]) throw error
      codes.push(error?.code ?? null)
    }
    return codes
  } finally {
    for (const client of clients) client.release()
  }
}

t.test('overlapping inner transactions end as on connections of their own, or nothing commits', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const takeNotes = () => notesIn(pool).finally(() => pool.query('DELETE FROM notes'))
  let [runs, commits] = [0, 0]

  await fc.assert(
    fc.property(script, async (steps) => {
      const codes = await play(pool, steps)
      const notes = await takeNotes()
      const call = { scope: 'shop', operation: 'ship', key: String(++runs) }
      const result = await once(pool, call, () => play(pool, steps, codes)).catch(() => undefined)
      if (result) commits++
      assert.deepEqual(
        { codes: result?.value, notes: await takeNotes() },
        result ? { codes, notes } : { codes: undefined, notes: [] },
      )
    }),
    { seed: 1, numRuns: 400, examples: [[SAVEPOINT_UNDER_A_COMMIT], [SAVEPOINT_UNDER_A_ROLLBACK]] },
  )
  t.ok(commits > runs / 4, `${commits} of ${runs} commit`)
})
