// The libraries that accept a client, on the `tx` of a plain pg.Pool.
import t from 'tap'
import { once } from '../../src/once/index.ts'
import { POSTGRES } from '../support/database.ts'
import { NOTHING, notesIn, startHost } from '../support/host.ts'
import { keep, leaveOpen, ORMS, undo } from './orms.ts'

/** Each runs `work` on a `tx`, and tells whether that committed. */
const FORMS = {
  async 'app.idempotent'(host, work) {
    host.handler = (_request, tx) => work(tx).then(() => ({ status: 201, body: { id: 1, text: '' } }))
    return (await host.send('key')).status === 201
  },
  once: ({ pool }, work) =>
    once(pool, { scope: 'ann', operation: 'note', key: 'key' }, (tx) => work(tx).then(() => {})).then(
      Boolean,
      () => false,
    ),
}

t.test('on tx', POSTGRES, async (t) => {
  const host = await startHost(t)
  t.beforeEach(() => host.pool.query('TRUNCATE notes, idempotency_keys'))

  for (const name of ['pg', 'Drizzle', 'Kysely', 'Knex']) {
    for (const [form, runIn] of Object.entries(FORMS)) {
      const commits = (work) => runIn(host, (tx) => work(ORMS[name](tx)))

      await t.test(`${name} in ${form}: an inner transaction is a savepoint`, async (t) => {
        const committed = await commits(async (db) => {
          await db.add('before')
          await undo(db, 'undone', (trx) => keep(trx, 'kept in undone'))
          await db.transaction((trx) => undo(trx, 'undone in kept').then(() => trx.add('kept')))
          await db.add('after')
        })
        const notes = await notesIn(host.pool)
        t.strictSame({ committed, notes }, { committed: true, notes: ['before', 'kept', 'after'] })
      })

      await t.test(`${name} in ${form}: nothing commits after a throw, or a muddle of transactions`, async (t) => {
        const committed = {
          thrown: await commits((db) => keep(db, 'kept').then(() => Promise.reject(new Error('no')))),
          leftOpen: await commits((db) => leaveOpen(db, 'open')),
          overlapping: await commits((db) => Promise.allSettled([keep(db, 'kept'), undo(db, 'undone')])),
        }
        t.strictSame(committed, { thrown: false, leftOpen: false, overlapping: false })
        t.strictSame(await host.stored(), NOTHING)
      })
    }
  }
})
