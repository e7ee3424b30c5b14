import { Agent } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { startWorld } from '../guarantees/world.js'
import { ordersApi, WIDGET } from '../support/api.js'
import { startDns } from '../support/dns.js'
import { bearer, startGateway } from '../support/gateway.js'
import { startHttpProxy } from '../support/http-proxy.js'
import { post, tally, times } from '../support/http.js'
import { needs, until } from '../support/programs.js'
import { asTenant } from '../support/service.js'
import { count } from '../support/sql.js'

t.test('the gateway and replicas that come and go', needs('postgres', 'nginx', 'envsubst'), async (t) => {
  const world = await startWorld()
  t.teardown(world.stop)
  const { url } = world.gateway
  const north = ordersApi(url, bearer('north'))

  t.test('no caller sees a replica whose name leaves DNS while it has requests', async (t) => {
    const held = []
    const leaving = await startHttpProxy(t, world.replicas[0].url, async ({ response, forward }) => {
      await forward()
      held.push(response)
    })
    const records = new Map([
      ['leaving.test', '127.0.0.1'],
      ['staying.test', '127.0.0.1'],
    ])
    const dns = await startDns(t, records)
    const replicas = [
      leaving.replace('127.0.0.1', 'leaving.test'),
      world.replicas[1].url.replace('127.0.0.1', 'staying.test'),
    ]
    const gateway = await startGateway(replicas, ['south'], { GATEWAY_RESOLVER: dns.address })
    t.teardown(() => gateway.stop())
    const south = ordersApi(gateway.url, bearer('south'))
    await dns.answered('leaving.test')

    // Some are large enough for nginx to keep them in a file, which a second try must send again.
    const order = (index) => JSON.stringify(WIDGET).padEnd(index % 4 === 0 ? 0 : 100_000)
    const answers = times(20, (index) => south.create(`key ${index}`, order(index)))
    await until(() => held.length === 10, 'half of the requests to reach the leaving replica')
    records.delete('leaving.test')
    await until(() => gateway.output.includes('leaving.test could not be resolved'), 'nginx to miss the name')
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
    const west = ordersApi(url, bearer('west'))
    const responses = []
    let [restarting, keys] = [true, 0]
    const calling = times(16, async () => {
      while (restarting) responses.push(await west.create(`key ${keys++}`))
    })
    for (const index of [0, 1]) t.equal(await world.restartReplica(index, 'SIGTERM'), 0)
    // A request that the restarting replica has just refused has no third one to try.
    await sleep(1000)
    await world.restartReplica(0, 'SIGKILL')
    restarting = false
    await calling
    t.strictSame(tally(responses.filter(({ status }) => status > 201)), {})
    t.equal(await count(world.cluster.url, "orders WHERE tenant = 'west'"), responses.length)
  })
})
