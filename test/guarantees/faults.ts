// Each fault does its harm while the clients work, and mends it before it returns.
import { setTimeout as sleep } from 'node:timers/promises'
import { startPgBouncer } from '../support/pgbouncer.js'
import { until } from '../support/programs.js'
import { holdKey } from '../support/sql.js'
import { TENANTS } from './world.js'

const aWhile = (random) => sleep(500 + random.below(2000))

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
    world.cluster = standby
    world.connectTo(standby.url)
  },

  async 'answer to a commit cut'({ world }) {
    world.proxy.commitsToCut = 20
    await until(() => world.proxy.commitsToCut === 0, 'commits to cut')
  },

  async 'database silent'({ world, random }) {
    world.proxy.silent = true
    await sleep(3000 + random.below(8000))
    world.proxy.silent = false
    world.proxy.cutAll()
  },

  'database read-only': withSetting('default_transaction_read_only', 'on', 'off'),

  'database serializable': withSetting('default_transaction_isolation', 'serializable', 'read committed'),

  async 'key held'({ world, random, clients }) {
    const [tenant, key] = [random.pick(TENANTS), `held ${random.below(1e9)}`]
    const release = await holdKey(world.cluster.url, tenant, key)
    clients.wanted.push({ tenant, key }, { tenant, key })
    await sleep(1000 + random.below(6000))
    await release('ROLLBACK')
  },

  async 'PgBouncer in between'({ world, random }) {
    const bouncer = await startPgBouncer(world.cluster.url)
    world.connectTo(bouncer.url)
    await aWhile(random)
    await aWhile(random)
    await bouncer.stop()
    world.connectTo(world.cluster.url)
  },
}
