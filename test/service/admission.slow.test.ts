import t from 'tap'
import { CAPACITY } from '../../src/service/admission.ts'
import { ordersApi, serviceFor, WIDGET } from '../support/api.ts'
import { POSTGRES } from '../support/database.ts'
import { tally, times, verdict } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { asTenant, SECRET } from '../support/service.ts'
import { createHead, head, openSockets } from '../support/sockets.ts'
import { LARGEST_CART } from './largest.ts'
import { logOf, metric } from './observe.ts'

const BODY_LIMIT = 512 * 1024
const LOUD = asTenant('loud')
const CHUNKED = { 'transfer-encoding': 'chunked' }

async function twoTenants(t) {
  const service = await serviceFor(t, { GATEWAY_SECRET: SECRET })
  const reaches = (gauge, test) => until(async () => test(await metric(service, gauge)), gauge, 40_000)
  return { service, reaches, loud: ordersApi(service.url, LOUD), quiet: ordersApi(service.url, asTenant('quiet')) }
}

async function isRefused(t, service, response, what) {
  t.strictSame([verdict(response), response.headers['retry-after']], ['503 unavailable', '1'])
  t.match(response.body.detail, what)
  const line = await until(
    () => logOf(service).find((line) => line.request_id === response.body.request_id),
    'its line',
  )
  t.equal(line.tenant, 'loud')
}

const STALLS = [
  { what: 'open requests', gauge: 'open_requests', share: CAPACITY.requests / 2, length: 10 },
  { what: 'bodies', gauge: 'open_body_bytes', share: CAPACITY.bodyBytes / 2, length: BODY_LIMIT },
]
t.jobs = 2

t.test('a reader that stalls holds its own share, until it is dropped', POSTGRES, async (t) => {
  const { service, reaches, loud, quiet } = await twoTenants(t)
  await times(3, (index) => loud.create(`${index}`, LARGEST_CART))
  await quiet.create('key', LARGEST_CART)
  const list = head('GET', '/orders', LOUD)
  // Several requests each, since the system's own buffers take the first few answers.
  for (const socket of await openSockets(t, service.url, 24)) socket.write(list.repeat(12))
  await reaches('unsent_response_bytes', (bytes) => bytes >= CAPACITY.responseBytes / 2)

  await isRefused(t, service, await loud.list(), 'wait to be read')
  const [ownWrite, otherRead] = [(await loud.create('new')).status, (await quiet.list()).status]
  t.strictSame({ ownWrite, otherRead }, { ownWrite: 201, otherRead: 200 })
  await reaches('open_requests', (count) => count === 0)
  t.equal((await loud.list()).status, 200)
})

for (const { what, gauge, share, length } of STALLS) {
  t.test(`a tenant with its share of ${what} is refused, and no other is`, POSTGRES, async (t) => {
    const { service, reaches, loud, quiet } = await twoTenants(t)
    const sockets = await openSockets(t, service.url, what === 'bodies' ? share / length : share)
    for (const socket of sockets) socket.write(createHead('key', length, LOUD))
    await reaches(gauge, (held) => held === share)

    await isRefused(t, service, await loud.create('key'), what)
    await isRefused(t, service, await loud.create('key', WIDGET, CHUNKED), what)
    const [ownRead, otherWrite] = [(await loud.list()).status, (await quiet.create('key', LARGEST_CART)).status]
    t.strictSame({ ownRead, otherWrite }, { ownRead: 200, otherWrite: 201 })
    for (const socket of sockets) socket.destroy()
    await reaches(gauge, (held) => held === 0)
    t.equal((await loud.create('key')).status, 201)
  })
}

t.test('a chunked body counts as what has arrived of it', POSTGRES, async (t) => {
  const { service, reaches, loud } = await twoTenants(t)
  const sockets = await openSockets(t, service.url, 100)
  for (const socket of sockets) socket.write(`${createHead('key', 'chunked', LOUD)}3\r\n{  \r\n`)
  await reaches('open_body_bytes', (bytes) => bytes === 300)
  t.strictSame(tally(await times(100, (index) => loud.create(`${index}`, WIDGET, CHUNKED))), { 201: 100 })
  t.equal(verdict(await loud.create('long', ' '.repeat(4 * BODY_LIMIT), CHUNKED)), '413 payload-too-large')
  for (const socket of sockets) socket.destroy()
  await reaches('open_requests', (count) => count === 0)
})
