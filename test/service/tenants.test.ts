import t from 'tap'
import { ordersApi, serviceFor, WIDGET } from '../support/api.ts'
import { POSTGRES } from '../support/database.ts'
import { send, times, verdict } from '../support/http.ts'
import { asTenant, SECRET } from '../support/service.ts'

t.test('a local service refuses what looks proxied', async (t) => {
  const api = await serviceFor(t)
  for (const headers of [{ 'x-tenant-id': 'a' }, { host: 'shop.example' }, { host: '127.0.0.1.shop.example:3000' }]) {
    const response = await api.create('key', WIDGET, headers)
    t.match([verdict(response), response.body.detail], ['401 unauthorized', 'GATEWAY_SECRET'])
  }
  for (const host of ['localhost:3000', 'LOCALHOST', '[::1]:80', '127.0.0.1'])
    t.equal((await api.create(host, WIDGET, { host })).status, 201)
})

t.test('behind a gateway', POSTGRES, async (t) => {
  const nextSecret = 'n'.repeat(40)
  const service = await serviceFor(t, { GATEWAY_SECRET: `${SECRET}, ${nextSecret}` })
  const [a, b] = ['a', "b'\\"].map((tenant) => ordersApi(service.url, asTenant(tenant)))

  t.test('two tenants share a key, and nothing else', async (t) => {
    const [ofA, ofB] = await times(2, (index) =>
      [a, b][index].create('key', { ...WIDGET, item: `of ${index}`, reference: 'cart' }),
    )
    t.strictSame([ofA.status, ofA.body.item, ofB.status, ofB.body.item], [201, 'of 0', 201, 'of 1'])
    for (const query of [
      {},
      { status: 'pending' },
      { reference: 'cart' },
      { idempotency_key: 'key' },
      { direction: 'desc' },
    ]) {
      t.strictSame([(await a.list(query)).body.data, (await b.list(query)).body.data], [[ofA.body], [ofB.body]])
    }
    t.equal(verdict(await b.get(ofA.body.id)), '404 not-found')
    t.equal((await a.close('cancel', ofA.body.id, 'key')).status, 200)
    t.equal(verdict(await b.close('cancel', ofA.body.id, 'key')), '404 not-found')
  })

  t.test('without both headers every order route is 401, before any replay', async (t) => {
    const faults = [
      ...[undefined, '', 'x'.repeat(SECRET.length), `${SECRET}, ${nextSecret}`].map((secret) => ({
        'x-gateway-secret': secret,
      })),
      ...[undefined, '', 'x'.repeat(129), 'é'].map((tenant) => ({ 'x-tenant-id': tenant })),
    ]
    for (const fault of faults) {
      const api = ordersApi(service.url, { ...asTenant('a'), ...fault })
      for (const response of [
        await api.create('key'),
        await api.list(),
        await api.get('x'),
        await api.close('cancel', 1, 'key'),
      ]) {
        t.equal(verdict(response), '401 unauthorized')
      }
    }
    t.notMatch(service.output, SECRET)
  })

  t.test('either secret works while rotating, and health needs none', async (t) => {
    t.equal((await a.create('key', WIDGET, { 'x-gateway-secret': nextSecret })).status, 200)
    for (const path of ['/healthz', '/readyz', '/metrics', '/docs'])
      t.equal((await send(service.url + path)).status, 200)
  })
})
