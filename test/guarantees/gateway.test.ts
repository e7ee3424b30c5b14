import { Agent } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { ordersApi, WIDGET } from '../support/api.js'
import { bearer, tokenOf } from '../support/gateway.js'
import { post, send, tally, times, verdict } from '../support/http.js'
import { needs } from '../support/programs.js'
import { asTenant } from '../support/service.js'
import { count } from '../support/sql.js'
import { openSwaggerUi } from '../support/swagger-ui.js'
import { startWorld } from './world.js'

t.test("through the deployment's nginx configuration", needs('postgres', 'nginx'), async (t) => {
  const world = await startWorld()
  t.teardown(world.stop)
  const { url } = world.gateway
  const [north, south] = ['north', 'south'].map((tenant) => ordersApi(url, bearer(tenant)))

  t.test("no token is 401, even with the gateway's own headers", async (t) => {
    for (const headers of [{}, bearer('nobody'), asTenant('north')]) {
      const stranger = ordersApi(url, headers)
      t.strictSame(
        [verdict(await stranger.create('key')), verdict(await stranger.list())],
        ['401 unauthorized', '401 unauthorized'],
      )
    }
    for (const path of ['/orders/../docs', '/orders/1/../../docs', '/orders?/../docs', '/orders/1#/../../docs']) {
      t.ok((await send(url, { path, headers: asTenant('north') })).status >= 400, path)
    }
  })

  t.test('two tokens see only their own orders, and a forged tenant has no effect', async (t) => {
    const ofNorth = await north.create('key')
    const forger = ordersApi(url, { ...bearer('south'), 'x-tenant-id': 'north', 'x-gateway-secret': 'forged' })
    const ofSouth = await forger.create('key')
    t.strictSame([ofNorth.status, ofSouth.status], [201, 201])
    t.strictSame((await north.list()).body.data, [ofNorth.body])
    for (const api of [south, forger]) {
      t.strictSame((await api.list()).body.data, [ofSouth.body])
      t.equal((await api.get(ofNorth.body.id)).status, 404)
    }
  })

  t.test('/metrics is hidden, however it is spelt', async (t) => {
    for (const path of [
      '/metrics',
      '/%6detrics',
      '//metrics',
      '/docs/../metrics',
      '/metrics?/../docs',
      '/metrics;/../docs',
      '/metrics#/../docs',
    ]) {
      t.equal(verdict(await send(url, { path, headers: bearer('north') })), '404 not-found', path)
    }
  })

  t.test("the gateway's own errors are problems", async (t) => {
    t.equal(verdict(await north.create('key', 'x'.repeat(524_289))), '413 payload-too-large')
    t.equal((await north.create('key', 'x'.repeat(524_288))).status, 200)
    t.equal(verdict(await north.create('key', WIDGET, { padding: 'x'.repeat(9000) })), '400 malformed-request')
    t.equal(verdict(await north.get('1'.repeat(9000))), '400 malformed-request')
    t.equal(verdict(await north.create('key', WIDGET, { 'transfer-encoding': 'gzip' })), '400 malformed-request')
    t.equal(verdict(await send(`${url}/orders`, { method: 'TRACE' })), '404 not-found')
    t.equal(verdict(await north.get('%zz')), '400 malformed-request')
    t.equal(verdict(await north.create(['a', 'b'])), '422 invalid-idempotency-key')
  })

  t.test('Swagger UI loads, and creates an order with a token', needs('chromium'), async (t) => {
    const ui = await openSwaggerUi(t, url)
    await ui.authorize(tokenOf('east'))
    t.equal((await (await ui.open('createOrder')).execute()).status, 201)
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

  t.test('with no replica, the answer is a 503 problem', async (t) => {
    await times(2, (index) => world.replicas[index].stop('SIGKILL'))
    t.hasStrict(await north.create('key'), { status: 503, headers: { 'retry-after': '1' } })
  })
})
