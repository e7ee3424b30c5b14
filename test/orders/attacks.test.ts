// The twelve cases that an idempotent orders API is most often caught out by.
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { POSTGRES } from '../support/database.ts'
import { send, tally, times, verdict } from '../support/http.ts'
import { pauseWriters } from '../support/sql.ts'

const api = await serviceFor(t)
const ordersWithKey = async (key) => (await api.list({ idempotency_key: key })).body.data

async function refuses(t, body, field, code) {
  const key = `refused ${t.name}`.replaceAll(',', '')
  const response = await api.create(key, body)
  t.equal(verdict(response), '422 validation-failed')
  t.strictSame(
    response.body.errors.map((error) => [error.field, error.code]),
    [[field, code]],
  )
  t.strictSame(await ordersWithKey(key), [])
}

t.test('ATK-01 no key', async (t) => {
  t.equal(verdict(await api.create(undefined)), '422 missing-idempotency-key')
})

t.test('ATK-02 an empty or blank key', async (t) => {
  for (const key of ['', '   ', '""']) t.equal(verdict(await api.create(key)), '422 missing-idempotency-key')
})

t.test('ATK-03 the same key with a changed body', async (t) => {
  const first = await api.create('changed')
  const second = await api.create('changed', { item: 'Gadget', quantity: 99, price: 5 })
  t.strictSame([first.status, second.status, second.text], [201, 200, first.text])
})

t.test('ATK-04 two keys', async (t) => {
  const [one, two] = [await api.create('one'), await api.create('two')]
  t.strictSame([one.status, two.status], [201, 201])
  t.not(one.body.id, two.body.id)
})

t.test('ATK-05 concurrent requests with one key', async (t) => {
  const responses = await times(50, () => api.create('storm'))
  t.strictSame(tally(responses), { 200: 49, 201: 1 })
  t.equal(new Set(responses.map(({ text }) => text)).size, 1)
  t.equal((await ordersWithKey('storm')).length, 1)
})

t.test('ATK-05 two processes both find the key free, and both insert it', POSTGRES, async (t) => {
  const first = await serviceFor(t)
  const replicas = [first, await serviceFor(t, first.env)]
  const resume = await pauseWriters(first.env.DATABASE_URL)
  const racing = times(2, (index) => replicas[index].create('race'))
  await resume(2)
  const responses = await racing
  t.strictSame(tally(responses), { 200: 1, 201: 1 })
  t.equal(responses[0].text, responses[1].text)
  t.strictSame((await first.list()).body.data, [responses[0].body])
})

t.test('ATK-06 a negative quantity', (t) => refuses(t, { ...WIDGET, quantity: -1 }, 'quantity', 'too-small'))

t.test('ATK-07 quantity zero', (t) => refuses(t, { ...WIDGET, quantity: 0 }, 'quantity', 'too-small'))

t.test('ATK-08 a missing item or price', async (t) => {
  for (const field of ['item', 'price']) await refuses(t, { ...WIDGET, [field]: undefined }, field, 'required')
})

t.test('ATK-09 a cross-site form post or preflight makes no order, and JSON from any origin is served', async (t) => {
  const origin = 'https://elsewhere.example'
  const before = (await api.list()).body.data.length
  for (const type of ['application/x-www-form-urlencoded', 'multipart/form-data; boundary=x', 'text/plain']) {
    t.equal((await api.create(undefined, WIDGET, { origin, 'content-type': type })).status, 422)
    t.equal((await api.create('form', WIDGET, { origin, 'content-type': type })).status, 415)
  }
  const headers = {
    origin,
    'access-control-request-method': 'POST',
    'access-control-request-headers': 'idempotency-key',
  }
  const preflight = await send(`${api.url}/orders`, { method: 'OPTIONS', headers })
  t.notOk(preflight.headers['access-control-allow-origin'])
  t.equal((await api.list()).body.data.length, before)
  t.equal((await api.create('form', WIDGET, { origin })).status, 201)
})

t.test('ATK-10 a negative price', (t) => refuses(t, { ...WIDGET, price: -0.01 }, 'price', 'too-small'))

t.test('ATK-11 a quantity is never coerced', async (t) => {
  for (const quantity of [1.5, '1', true, null, [1]])
    await refuses(t, { ...WIDGET, quantity }, 'quantity', 'wrong-type')
})

t.test('ATK-12 SQL in the key is stored as text', async (t) => {
  for (const key of ["'; DROP TABLE orders; --", "\\'; DROP TABLE orders; --", '$1 $$ %s \\']) {
    const { body } = await api.create(key, { ...WIDGET, reference: key })
    t.equal(body.idempotency_key, key)
    t.strictSame(await ordersWithKey(key), [body])
    t.strictSame((await api.list({ reference: key })).body.data, [body])
    t.strictSame(
      [(await api.close('cancel', body.id, key)).status, (await api.close('cancel', body.id, key)).status],
      [200, 200],
    )
  }
})
