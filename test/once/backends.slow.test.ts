// A pool that keeps giving up on its connections must not leave their backends to pile up.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { once } from '../../src/once/index.ts'
import { startCluster } from '../support/cluster.ts'
import { addNote, transactionalPool } from '../support/host.ts'
import { times } from '../support/http.ts'
import { needs, until } from '../support/programs.ts'
import { count, openSession } from '../support/sql.ts'

const MAX = 3

const TROUBLES = {
  async 'a stopped synchronous standby'(cluster) {
    await cluster.configure('synchronous_standby_names', 'absent')
    await sleep(200)
    return () => cluster.configure('synchronous_standby_names', '')
  },
  async 'a locked table'(cluster) {
    const session = await openSession(cluster.url)
    await session.query('BEGIN; LOCK notes')
    return () => session.end()
  },
}

for (const [name, cause] of Object.entries(TROUBLES)) {
  t.test(`${name} leaves at most twice the pool in backends, and all recovers`, needs('postgres'), async (t) => {
    const cluster = await startCluster()
    const pool = await transactionalPool(t, { connectionString: cluster.url, max: MAX, application_name: 'host' })
    t.teardown(() => cluster.crash())
    const write = (index, timeout) =>
      once(pool, { scope: 'shop', operation: 'ship', key: `key ${index}`, timeout }, addNote)
    const mend = await cause(cluster)

    let most = 0
    const failures = await times(80, async (index) => {
      await sleep(index * 100)
      most = Math.max(most, await count(cluster.url, "pg_stat_activity WHERE application_name = 'host'"))
      return write(index, 500).then(
        () => 'committed',
        ({ code }) => code,
      )
    })
    t.strictSame([...new Set(failures)], ['unavailable'])
    t.ok(most <= 2 * MAX, `${most} backends`)

    await mend()
    await times(80, (index) => until(() => write(index, 8000).catch(() => false), 'recovery'))
    t.equal(await count(cluster.url, 'notes'), 80)
  })
}
