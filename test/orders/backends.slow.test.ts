// Postgres does not notice that a waiting backend's client has gone, so a replica must not leave backends behind.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { serviceFor } from '../support/api.ts'
import { startCluster } from '../support/cluster.ts'
import { POSTGRES } from '../support/database.ts'
import { send, tally, times } from '../support/http.ts'
import { needs, until } from '../support/programs.ts'
import { count, countLockWaiters, holdOpen } from '../support/sql.ts'

const POOL = 4

/** Sends ten requests a second, for longer than two deadlines, and notes the most backends that the replica had. */
async function keepSending(url, request) {
  const sent = []
  let mostBackends = 0
  for (const end = Date.now() + 18_000; Date.now() < end; await sleep(100)) {
    sent.push(request(sent.length))
    mostBackends = Math.max(
      mostBackends,
      await count(
        url,
        "pg_stat_activity WHERE datname = current_database() AND application_name = 'idempotent-orders'",
      ),
    )
  }
  return { statuses: Object.keys(tally(await Promise.all(sent))), mostBackends }
}

t.jobs = 2

t.test('while the table is locked', POSTGRES, async (t) => {
  const api = await serviceFor(t, { DATABASE_POOL_SIZE: POOL })
  const url = api.env.DATABASE_URL
  const release = await holdOpen(url, 'LOCK orders')
  const reads = [() => api.get(1), api.list, api.events, () => send(`${api.url}/readyz`)]
  const { statuses, mostBackends } = await keepSending(url, (index) => reads[index % 4]())
  t.strictSame(statuses, ['503'])
  t.ok(mostBackends > 0 && mostBackends <= 2 * POOL, `${mostBackends} backends`)
  await until(async () => (await countLockWaiters(url)) === 0, 'the backends to give up', 2000)
  await release()
  t.equal((await api.create('key')).status, 201)
})

t.test('while the synchronous standby is stopped', needs('initdb', 'postgres', 'pg_basebackup'), async (t) => {
  const primary = await startCluster()
  const standby = await primary.addSynchronousStandby()
  t.teardown(() => Promise.all([primary.crash(), standby.crash()]))
  const api = await serviceFor(t, { DATABASE_URL: primary.url, DATABASE_POOL_SIZE: POOL })
  await api.create('before')
  await standby.crash()

  const reads = []
  let writes = 0
  const { statuses, mostBackends } = await keepSending(primary.url, (index) => {
    reads.push(api.list())
    return api.create(`key ${(writes = index + 1)}`)
  })
  t.strictSame(statuses, ['503'])
  t.ok(mostBackends > 0 && mostBackends <= 2 * POOL, `${mostBackends} backends`)
  t.ok((await count(primary.url, "pg_stat_activity WHERE wait_event = 'SyncRep'")) <= POOL / 2)
  t.ok(
    (await Promise.all(reads)).every(({ body }) => body.data?.length === 1),
    'reads go on, and show no unreplicated order',
  )

  await standby.start()
  await until(async () => (await api.create('after')).status < 300, 'writes to recover')
  t.ok((await times(writes, (index) => api.create(`key ${index + 1}`))).every(({ status }) => status < 300))
  t.equal(await count(primary.url, 'orders'), writes + 2)
})
