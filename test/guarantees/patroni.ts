import { copyFileSync, readFileSync, realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { send, times } from '../support/http.ts'
import { findProgram, freePort, launch, onExit, scratchFolder, unprivileged, until } from '../support/programs.ts'
import { ROOT } from '../support/service.ts'
import { sql } from '../support/sql.ts'

const PASSWORD = 'a-password-for-tests'
const SETTLE_MS = 180_000
const freeAddress = async () => `127.0.0.1:${await freePort()}`

async function startEtcd() {
  const [address, peer] = await times(2, freeAddress)
  const program = launch('etcd', [
    `--data-dir=${scratchFolder()}`,
    `--listen-client-urls=http://${address}`,
    `--advertise-client-urls=http://${address}`,
    `--listen-peer-urls=http://${peer}`,
    `--initial-advertise-peer-urls=http://${peer}`,
    `--initial-cluster=default=http://${peer}`,
  ])
  await program.ready(() => send(`http://${address}/health`).catch(() => false))
  return { address, stop: () => program.stop('SIGKILL') }
}

async function startNode(name, etcd) {
  const home = scratchFolder()
  // Patroni runs as a user who may not be able to read the checkout.
  copyFileSync(`${ROOT}deploy/patroni/patroni.yml`, join(home, 'patroni.yml'))
  const [address, api] = await times(2, freeAddress)
  const env = {
    HOME: home,
    PATRONI_NAME: name,
    PATRONI_ETCD3_HOSTS: etcd.address,
    PATRONI_RESTAPI_LISTEN: api,
    PATRONI_RESTAPI_CONNECT_ADDRESS: api,
    PATRONI_RESTAPI_USERNAME: 'patroni',
    PATRONI_RESTAPI_PASSWORD: PASSWORD,
    PATRONI_POSTGRESQL_LISTEN: address,
    PATRONI_POSTGRESQL_CONNECT_ADDRESS: address,
    PATRONI_POSTGRESQL_DATA_DIR: join(home, 'data'),
    PATRONI_POSTGRESQL_BIN_DIR: dirname(realpathSync(findProgram('postgres'))),
    PATRONI_SUPERUSER_PASSWORD: PASSWORD,
    PATRONI_REPLICATION_PASSWORD: PASSWORD,
  }

  const node = {
    address,
    api,
    patroni: undefined,
    start() {
      node.patroni = launch('patroni', ['patroni.yml'], { ...unprivileged(), cwd: home, env })
    },
    /** Every backend exits at once, with no checkpoint. */
    crashPostgres() {
      const pidFile = join(home, 'data', 'postmaster.pid')
      try {
        process.kill(parseInt(readFileSync(pidFile, 'utf8')), 'SIGQUIT')
      } catch (error) {
        if (error.code !== 'ENOENT' && error.code !== 'ESRCH') throw error
      }
    },
    /** As when the machine is lost: nobody is left to hand over the leader's lease. */
    kill() {
      const ended = node.patroni.stop('SIGKILL')
      node.crashPostgres()
      return ended
    },
    /** Asks one of Patroni's health checks, such as `primary`. */
    is: (role) =>
      send(`http://${api}/${role}`).then(
        ({ status }) => status === 200,
        () => false,
      ),
  }
  // Patroni detaches its Postgres, which would otherwise outlive us.
  onExit(node.crashPostgres)
  node.start()
  return node
}

/** Three Postgres nodes under Patroni, behind HAProxy, with the configuration in deploy/patroni. */
export async function startPatroni() {
  const etcd = await startEtcd()
  const nodes = await times(3, (index) => startNode(`node-${index + 1}`, etcd))
  const LISTEN = await freeAddress()
  const addresses = nodes.flatMap(({ address, api }, index) => [
    [`NODE_${index + 1}`, address],
    [`NODE_${index + 1}_API_PORT`, api.split(':')[1]],
  ])
  const haproxy = launch('haproxy', ['-f', `${ROOT}deploy/patroni/haproxy.cfg`], {
    env: { LISTEN, ...Object.fromEntries(addresses) },
  })
  const url = `postgres://postgres:${PASSWORD}@${LISTEN}/postgres`

  async function nodeThatIs(role) {
    const answers = await Promise.all(nodes.map((node) => node.is(role)))
    return nodes[answers.indexOf(true)]
  }
  const waitFor = (what, probe) =>
    until(probe, what, SETTLE_MS, 500).catch((error) => {
      const logs = [haproxy, ...nodes.map(({ patroni }) => patroni)].map(({ output }) => output.slice(-3000))
      throw new Error([error.message, ...logs].join('\n\n'))
    })

  const cluster = {
    url,
    /** Returns the leader, once both standbys follow it and one of them may take over. */
    whole: () =>
      waitFor('a leader with two standbys', async () => {
        const standbys = await sql(url, "SELECT FROM pg_stat_replication WHERE state = 'streaming'").catch(() => [])
        return standbys.length === 2 && (await nodeThatIs('synchronous')) && nodeThatIs('primary')
      }),
    successorOf: (leader) =>
      waitFor('another leader', async () => ![undefined, leader].includes(await nodeThatIs('primary'))),
    crash: () => Promise.all([haproxy.stop('SIGKILL'), etcd.stop(), ...nodes.map((node) => node.kill())]),
  }
  await cluster.whole()
  return cluster
}

export const PATRONI_FAULTS = {
  async "leader's machine lost"({ world: { cluster } }) {
    const leader = await cluster.whole()
    await leader.kill()
    await cluster.successorOf(leader)
    leader.start()
    await cluster.whole()
  },

  async "leader's Postgres killed"({ world: { cluster } }) {
    const leader = await cluster.whole()
    leader.crashPostgres()
    await cluster.successorOf(leader)
    await cluster.whole()
  },
}
