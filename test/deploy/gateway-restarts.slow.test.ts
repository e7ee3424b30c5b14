import { Agent } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { startWorld } from '../guarantees/world.ts'
import { ordersApi, WIDGET } from '../support/api.ts'
import { startDns } from '../support/dns.ts'
import { bearer, startGateway } from '../support/gateway.ts'
import { startHttpProxy } from '../support/http-proxy.ts'
import { post, tally, times } from '../support/http.ts'
import { needs, run, until } from '../support/programs.ts'
import { asTenant } from '../support/service.ts'
import { count } from '../support/sql.ts'

/** nginx can look a replica's name up again only since 1.27.3. */
const isOldNginx = async () => Number(/nginx\/1\.(\d+)/.exec(await run('nginx', ['-v']))?.[1]) < 28
const skip = needs('postgres', 'nginx', 'envsubst').skip || ((await isOldNginx()) && 'needs nginx 1.28 or later')

/** A gateway that finds its replicas through DNS, as under Compose, where a stopped container has no name. */
async function gatewayByName(t, replicaUrls, tenant) {
  const nameOf = (index) => `replica-${index}.test`
  const records = new Map<string, string>(replicaUrls.map((_, index) => [nameOf(index), '127.0.0.1']))
  const dns = await startDns(t, records)
  const named = replicaUrls.map((url, index) => url.replace('127.0.0.1', nameOf(index)))
  const gateway = await startGateway(named, [tenant], { GATEWAY_RESOLVER: dns.address })
  t.teardown(() => gateway.stop())
  await dns.answered(nameOf(0))
  return {
    api: ordersApi(gateway.url, bearer(tenant)),
    async removeName(index) {
      records.delete(nameOf(index))
      await until(() => gateway.output.includes(`${nameOf(index)} could not be resolved`), 'nginx to miss the name')
    },
    async restoreName(index) {
      records.set(nameOf(index), '127.0.0.1')
      await dns.answered(nameOf(index))
    },
  }
}

t.test('the gateway and replicas that come and go', { skip }, async (t) => {
  const world = await startWorld()
  t.teardown(world.stop)
  const north = ordersApi(world.gateway.url, bearer('north'))

  t.test('no caller sees a replica whose name leaves DNS while it has requests', async (t) => {
    const held = []
    const leaving = await startHttpProxy(t, world.replicas[0].url, async ({ response, forward }) => {
      await forward()
      held.push(response)
    })
    const { api: south, removeName } = await gatewayByName(t, [leaving, world.replicas[1].url], 'south')

    // Some are large enough for nginx to keep them in a file, which a second try must send again.
    const order = (index) => JSON.stringify(WIDGET).padEnd(index % 4 === 0 ? 0 : 100_000)
    const answers = times(20, (index) => south.create(`key ${index}`, order(index)))
    await until(() => held.length === 10, 'half of the requests to reach the leaving replica')
    await removeName(0)
    for (const response of held) response.destroy()

    t.strictSame(tally(await answers), { 200: 10, 201: 10 })
    t.strictSame(
      (await answers).filter(({ headers }) => headers['idempotent-mismatch']),
      [],
    )
    t.equal(await count(world.cluster.url, "orders WHERE tenant = 'south'"), 20)
  })

  t.test("a replica's idle connection outlasts the gateway's 60 s", async (t) => {
    const agent = new Agent({ keepAlive: true })
    const create = (key) => post(`${world.replicas[0].url}/orders`, key, WIDGET, asTenant('north'), { agent })
    const idleSocket = () => Object.values(agent.freeSockets).flat()[0]
    await create('before the wait')
    await sleep(100)
    const socket = idleSocket()
    await sleep(62_000)
    t.ok(socket && idleSocket() === socket)
    t.strictSame(
      [(await create('after the wait')).status, (await north.create('through the gateway')).status],
      [201, 201],
    )
  })

  t.test('no caller sees a rolling restart, or a killed replica', async (t) => {
    const {
      api: west,
      removeName,
      restoreName,
    } = await gatewayByName(
      t,
      world.replicas.map(({ url }) => url),
      'west',
    )
    const responses = []
    let [restarting, keys] = [true, 0]
    const calling = times(16, async () => {
      while (restarting) responses.push(await west.create(`key ${keys++}`))
    })
    for (const index of [0, 1]) {
      const [exitCode] = await Promise.all([world.restartReplica(index, 'SIGTERM'), removeName(index)])
      t.equal(exitCode, 0)
      await restoreName(index)
    }
    // nginx needs a moment to take up the name that has just come back.
    await sleep(1000)
    await world.restartReplica(0, 'SIGKILL')
    restarting = false
    await calling
    t.strictSame(tally(responses.filter(({ status }) => status > 201)), {})
    t.equal(await count(world.cluster.url, "orders WHERE tenant = 'west'"), responses.length)
  })
})
