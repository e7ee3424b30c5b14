// Each fault does its harm while the clients work, and mends it before it returns.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { startPgBouncer } from '../support/pgbouncer.ts'
import { run, scratchFolder, until } from '../support/programs.ts'
import { holdKey, openSession, sql, urlWith } from '../support/sql.ts'
import { asService, SERVICE, TENANTS } from './world.ts'

const aWhile = (random) => sleep(500 + random.below(2000))
/** Sometimes past the service's own deadline of 8 s. */
const aLongWhile = (random) => sleep(3000 + random.below(8000))

const withSetting =
  (name, harmful, usual) =>
  async ({ world, random }) => {
    await world.cluster.configure(name, harmful)
    await aWhile(random)
    await world.cluster.configure(name, usual)
  }

export const FAULTS = {
  'replica killed': ({ world, random }) => world.restartReplica(random.below(2), 'SIGKILL'),

  async 'rolling restart'({ world }) {
    for (const index of [0, 1]) await world.restartReplica(index, 'SIGTERM')
  },

  async 'Postgres crashes'({ world }) {
    await world.cluster.crash()
    await world.cluster.start()
  },

  async 'standby promoted'({ world, random }) {
    const standby = await world.cluster.addSynchronousStandby()
    await aWhile(random)
    await world.cluster.crash()
    await standby.promote()
    world.cluster.remove()
    world.cluster = standby
    world.connectTo(asService(standby.url))
  },

  async 'standby stopped'({ world, random }) {
    const standby = await world.cluster.addSynchronousStandby()
    await standby.crash()
    await aLongWhile(random)
    await standby.start()
    await aWhile(random)
    await world.cluster.configure('synchronous_standby_names', '')
    await standby.crash()
    standby.remove()
  },

  /** Straight into the empty database that the replicas are using, one object at a time: the least careful way. */
  async 'dump restored'({ world }) {
    const url = urlWith(world.cluster.url, { pathname: 'template1' })
    const dump = join(scratchFolder(), 'orders.dump')
    await sql(url, `ALTER DATABASE postgres ALLOW_CONNECTIONS false`)
    await sql(url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres'")
    await sql(url, `ALTER DATABASE postgres RENAME TO retired`)
    await sql(url, 'ALTER DATABASE retired ALLOW_CONNECTIONS true')
    await sql(url, `CREATE DATABASE postgres OWNER ${SERVICE}`)
    await run('pg_dump', [
      '--format=custom',
      '--compress=0',
      '--no-sync',
      '--file',
      dump,
      urlWith(url, { pathname: 'retired' }),
    ])
    await run('pg_restore', ['--exit-on-error', '--dbname', world.cluster.url, dump])
    // This forces a checkpoint, and so makes the restore's asynchronous commits durable.
    await sql(url, 'DROP DATABASE retired')
  },

  async 'answer to a commit cut'({ world }) {
    world.proxy.commitsToCut = 20
    await until(() => world.proxy.commitsToCut === 0, 'commits to cut')
  },

  async 'database silent'({ world, random }) {
    world.proxy.silent = true
    await aLongWhile(random)
    world.proxy.silent = false
    world.proxy.cutAll()
  },

  'database read-only': withSetting('default_transaction_read_only', 'on', 'off'),

  'database serializable': withSetting('default_transaction_isolation', 'serializable', 'read committed'),

  /** Some writes outlast the impatient replica's `query_timeout`, and then go on to commit. */
  async 'client timeouts'({ world, random }) {
    await sql(
      world.cluster.url,
      `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
       AS 'BEGIN IF random() < 0.2 THEN PERFORM pg_sleep(0.8 + 2 * random()); END IF; RETURN NULL; END';
       CREATE TRIGGER dawdle AFTER INSERT OR UPDATE ON orders EXECUTE FUNCTION dawdle()`,
    )
    await sleep(2000 + random.below(2000))
    await sql(world.cluster.url, 'DROP FUNCTION dawdle CASCADE')
  },

  async 'server timeouts'({ world, random }) {
    const timeouts = ['statement', 'lock', 'idle_in_transaction_session', 'idle_session']
    const settings = timeouts.map((name) => `ALTER ROLE ${SERVICE} SET ${name}_timeout = ${2 + random.below(20)}`)
    // A role's settings apply to its new connections.
    await sql(world.cluster.url, settings.join(';'))
    world.proxy.cutAll()
    await aWhile(random)
    await sql(world.cluster.url, `ALTER ROLE ${SERVICE} RESET ALL`)
    world.proxy.cutAll()
  },

  /** As when an ALTER TABLE waits for a long report, and every later statement waits behind it. */
  async 'table lock queued'({ world, random }) {
    const report = await openSession(world.cluster.url)
    await report.query('BEGIN; SELECT FROM orders LIMIT 1')
    const alteration = sql(world.cluster.url, 'BEGIN; LOCK TABLE orders; COMMIT')
    await aLongWhile(random)
    await report.end()
    await alteration
  },

  /** Two writes stay open while their keys are retried and later events commit. One commits, and one rolls back. */
  async 'keys held'({ world, random, clients }) {
    const releases = []
    for (const ending of ['COMMIT', 'ROLLBACK']) {
      const [tenant, key] = [random.pick(TENANTS), `held ${random.below(1e9)}`]
      const order = { tenant, key, body: { item: `${tenant} ${key}`, quantity: 1, price: 1 } }
      const release = await holdKey(world.cluster.url, tenant, key, order.body.item)
      releases.push(() => release(ending))
      clients.history.push({ ...order, path: '/orders', status: 0, text: '' })
      clients.wanted.push(order, order)
    }
    await sleep(1000 + random.below(6000))
    for (const release of releases) await release()
  },

  async 'PgBouncer in between'({ world, random }) {
    const bouncer = await startPgBouncer(asService(world.cluster.url))
    world.connectTo(bouncer.url)
    await aWhile(random)
    await aWhile(random)
    await bouncer.stop()
    world.connectTo(asService(world.cluster.url))
  },
}
