import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { join, relative } from 'node:path'
import t from 'tap'
import { ordersApi, serviceFor, WIDGET } from '../support/api.ts'
import { POSTGRES } from '../support/database.ts'
import { bearer, startGateway, tokenOf } from '../support/gateway.ts'
import { inParallel, send, tally, times, verdict } from '../support/http.ts'
import { needs, run, scratchFolder, until } from '../support/programs.ts'
import { asTenant, ROOT, SECRET } from '../support/service.ts'
import { openSwaggerUi, REMOTE_HOST, startBrowser } from '../support/swagger-ui.ts'

const GATEWAY = { skip: POSTGRES.skip || needs('nginx', 'envsubst').skip }

async function gatewayFor(t, replica, env = {}) {
  const gateway = await startGateway([replica.url], ['north', 'south'], env)
  t.teardown(() => gateway.stop())
  return gateway
}

t.test('the gateway', GATEWAY, async (t) => {
  const oddSecret = '$host"${x}\\n\';#&{}\\\\-0123456789-0123456789\\'
  const replica = await serviceFor(t, { GATEWAY_SECRET: `${SECRET},${oddSecret}` })
  const { url, folder } = await gatewayFor(t, replica)
  const [north, south] = ['north', 'south'].map((tenant) => ordersApi(url, bearer(tenant)))

  t.test("no token is 401, even with the gateway's own headers", async (t) => {
    for (const headers of [{}, bearer('nobody'), asTenant('north')]) {
      const stranger = ordersApi(url, headers)
      t.strictSame(
        [verdict(await stranger.create('key')), verdict(await stranger.list())],
        ['401 unauthorized', '401 unauthorized'],
      )
    }
    for (const path of ['/events', '/docs/../orders', '/docs/%2e%2e/events', '//orders', '/orders?/../docs']) {
      t.equal(verdict(await send(url, { path, headers: asTenant('north') })), '401 unauthorized', path)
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
    const get = (path) => send(url, { path, headers: bearer('north') })
    for (const path of [
      '/metrics',
      '/%6detrics',
      '//metrics',
      '/docs/../metrics',
      '/metrics?/../docs',
      '/metrics#/../docs',
    ]) {
      t.equal(verdict(await get(path)), '404 not-found', path)
    }
    t.equal((await get('/metrics;/../docs')).text, (await get('/docs')).text)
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

  t.test('routes the feed, and a body of 512 KiB', async (t) => {
    const created = await north.create('large', JSON.stringify(WIDGET).padEnd(524_288))
    t.equal(created.status, 201)
    const events = await send(`${url}/events`, { headers: bearer('north') })
    t.strictSame(events.body.data.at(-1).order, created.body)
  })

  t.test('sends any secret that the service accepts, and the first of a list', async (t) => {
    for (const GATEWAY_SECRET of [oddSecret, `${SECRET} , ${'unknown'.repeat(5)}`]) {
      const gateway = await gatewayFor(t, replica, { GATEWAY_SECRET })
      t.equal((await ordersApi(gateway.url, bearer('north')).list()).status, 200)
    }
  })

  t.test('names a bad setting, and does not start', async (t) => {
    for (const [name, value] of [
      ['GATEWAY_SECRET', ''],
      ['GATEWAY_SECRET', `${SECRET}\n${SECRET}`],
      ['GATEWAY_REPLICAS', `${replica.url}/`],
      ['GATEWAY_RATE', '10r/s'],
      ['BASE_PATH', 'shop'],
      ['GATEWAY_LOG_LEVEL', 'loud'],
    ]) {
      await t.rejects(gatewayFor(t, replica, { [name]: value }), { message: new RegExp(`ended: ${name} must be `) })
    }
  })

  t.test('takes relative paths from the working folder', async (t) => {
    const gateway = await gatewayFor(t, replica, {
      GATEWAY_FOLDER: relative(folder, scratchFolder()),
      GATEWAY_TOKENS: 'token*.conf',
    })
    t.equal((await ordersApi(gateway.url, bearer('north')).list()).status, 200)
  })

  // Only root's workers run as another user. A skip would fail everyone else's run under --fail-skip.
  if (process.getuid() === 0) {
    t.test('as root, refuses a folder that its workers cannot reach', async (t) => {
      const closed = scratchFolder()
      mkdirSync(join(closed, 'inner'))
      chmodSync(join(closed, 'inner'), 0o755)
      for (const GATEWAY_FOLDER of [closed, join(closed, 'inner')]) {
        // The port is taken, so that a gateway which got past the check would still end.
        const taken = new URL(url).host
        const env = { GATEWAY_FOLDER, GATEWAY_SECRET: SECRET, GATEWAY_REPLICAS: taken, GATEWAY_LISTEN: taken }
        await t.rejects(run('sh', [`${ROOT}deploy/gateway.sh`], { env }), { message: `chmod o+x ${closed}\n` })
      }
    })
  }

  t.test("every shared zone has nginx's minimum of eight pages, where a page is 64 KiB", async (t) => {
    const zones = [...readFileSync(join(folder, 'nginx.conf'), 'utf8').matchAll(/zone[ =](\w+)[ :](\d+)([km])/g)]
    const tooSmall = zones.filter(([, , size, unit]) => Number(size) * (unit === 'm' ? 1024 : 1) < 8 * 64)
    t.strictSame({ zones: zones.length, tooSmall: tooSmall.map(([, name]) => name) }, { zones: 3, tooSmall: [] })
  })

  t.test('a reload takes up a new token, and drops a deleted one', async (t) => {
    const gateway = await gatewayFor(t, replica)
    const statusFor = async (tenant) => (await ordersApi(gateway.url, bearer(tenant)).list()).status
    t.equal(await statusFor('east'), 401)
    writeFileSync(join(gateway.folder, 'tokens.conf'), `"Bearer ${tokenOf('east')}" east;`)
    process.kill(gateway.pid, 'SIGHUP')
    // A connection that an old worker closes is reset.
    const eventually = (tenant, status) =>
      until(async () => (await statusFor(tenant).catch(() => 0)) === status, tenant)
    await t.resolves(eventually('east', 200))
    await t.resolves(eventually('north', 401))
  })

  t.test('logs the tenant and the request id, and no query', async (t) => {
    const log = join(scratchFolder(), 'access.log')
    const gateway = await gatewayFor(t, replica, { GATEWAY_ACCESS_LOG: log })
    const { headers } = await ordersApi(gateway.url, bearer('north')).list({ reference: 'jane@example.com' })
    const line = await until(() => readFileSync(log, 'utf8'), 'the log')
    t.hasStrict(JSON.parse(line), {
      tenant: 'north',
      path: '/orders',
      status: '200',
      replica: new URL(replica.url).host,
      replica_status: '200',
      request_id: headers['x-request-id'],
    })
    t.notMatch(line, 'jane')
  })

  t.test('GATEWAY_RATE refuses a tenant that is past it, and no other', async (t) => {
    const gateway = await gatewayFor(t, replica, { GATEWAY_RATE: '2' })
    const [loud, quiet] = ['north', 'south'].map((tenant) => ordersApi(gateway.url, bearer(tenant)))
    const answers = await times(40, (index) => loud.create(`rated ${index}`))
    t.equal((await quiet.create('rated')).status, 201)
    const { 201: served, 503: refused } = tally(answers)
    t.ok(served >= 2 && refused >= 20 && served + refused === 40, `${served} served and ${refused} refused`)
    const index = answers.findIndex(({ status }) => status === 503)
    t.match(answers[index], { headers: { 'retry-after': '1' }, body: { code: 'unavailable', detail: /This tenant/ } })
    await until(async () => (await loud.create(`rated ${index}`)).status === 201, 'the refused order to be made')
  })

  t.test("one tenant's stalled bodies leave room for its reads, and for another's writes", async (t) => {
    const headers = { ...bearer('north'), 'content-length': 100 }
    const refusals = []
    const stalled = []
    t.teardown(() => stalled.forEach((call) => call.destroy()))
    // One more than the limit, whose refusal shows that it is reached. A probe could take a stalled body's place.
    // They connect 100 at a time, since a burst can overflow the listen queue and then wait seconds for TCP to retry.
    await inParallel(2049, 100, async () => {
      const call = request(`${url}/orders`, { method: 'POST', headers, agent: false }).on('error', () => {})
      call.on('response', ({ statusCode }) => refusals.push(statusCode))
      stalled.push(call)
      await new Promise((resolve) => call.write('{', resolve))
    })
    await until(() => refusals.length > 0, 'the limit to be reached', 8000)
    t.strictSame(refusals, [503])
    t.equal((await north.create('key')).status, 503)
    t.equal((await north.list()).status, 200)
    t.equal((await south.create('beside the stalled')).status, 201)
  })

  t.test('with no replica, the answer is a 503 problem', async (t) => {
    await replica.stop('SIGKILL')
    t.hasStrict(await south.create('key'), { status: 503, headers: { 'retry-after': '1' } })
  })

  t.test("a replica's failure is logged without the query, unless GATEWAY_LOG_LEVEL asks for it", async (t) => {
    async function logsOf(env) {
      const GATEWAY_ACCESS_LOG = join(scratchFolder(), 'access.log')
      const gateway = await gatewayFor(t, replica, { GATEWAY_ACCESS_LOG, ...env })
      await ordersApi(gateway.url, bearer('north')).list({ customer: 'jane@example.com' })
      const access = await until(() => readFileSync(GATEWAY_ACCESS_LOG, 'utf8'), 'the log')
      await gateway.stop()
      return access + gateway.output
    }
    const logs = await logsOf({})
    t.match(logs, '"replica_status":"502')
    t.notMatch(logs, 'jane')
    t.match(await logsOf({ GATEWAY_LOG_LEVEL: 'error' }), 'jane')
  })
})

t.test('the gateway under BASE_PATH', GATEWAY, async (t) => {
  const BASE_PATH = '/shop/v1/'
  const gateway = await gatewayFor(t, await serviceFor(t, { GATEWAY_SECRET: SECRET, BASE_PATH }), { BASE_PATH })
  const base = `${gateway.url}/shop/v1`
  const headers = bearer('north')

  t.test('serves the API there, and nowhere else', async (t) => {
    const api = ordersApi(base, headers)
    const created = await api.create('key', { ...WIDGET, reference: 'a&b c' })
    t.strictSame((await send(gateway.url + created.headers.location, { headers })).body, created.body)
    t.strictSame((await api.list({ reference: 'a&b c' })).body.data, [created.body])
    t.strictSame((await api.list({ reference: 'a' })).body.data, [])
    t.equal(verdict(await ordersApi(base).list()), '401 unauthorized')
    for (const path of ['/orders', '/docs', '/shop/v1orders', '/shop/v1/metrics']) {
      t.equal(verdict(await send(gateway.url + path, { headers })), '404 not-found', path)
    }
  })

  t.test(
    'Swagger UI works over plain HTTP, with or without "Bearer" before the token',
    needs('chromium'),
    async (t) => {
      const browser = await startBrowser(t)
      for (const [path, token] of [
        ['', tokenOf('north')],
        ['/docs/', `Bearer ${tokenOf('north')}`],
      ]) {
        const ui = await openSwaggerUi(browser, base.replace('127.0.0.1', REMOTE_HOST) + path)
        const create = await ui.open('createOrder')
        t.equal((await create.execute()).status, 401)
        await ui.authorize(token)
        t.equal((await create.execute()).status, 201)
      }
    },
  )
})
