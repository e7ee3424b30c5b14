import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.js'
import { verdict } from '../support/http.js'

const api = await serviceFor(t)
const orders = []
for (let index = 0; index < 105; index++) {
  const { body } = await api.create(`key ${index}`, { ...WIDGET, reference: index % 5 ? `cart ${index % 5}` : null })
  orders.push(index % 3 ? body : (await api.close(index % 2 ? 'cancel' : 'complete', body.id, 'close')).body)
}

async function everyPage(query) {
  const found = []
  for (let cursor = {}; ;) {
    const { data, next_cursor } = (await api.list({ ...query, ...cursor })).body
    found.push(...data)
    if (next_cursor === null) return found
    cursor = { cursor: next_cursor }
  }
}

t.test('get shows the order as it is now', async (t) => {
  for (const order of orders.slice(0, 4)) t.strictSame((await api.get(order.id)).body, order)
})

t.test('an id that no order has, or could have, is 404', async (t) => {
  for (const id of [9999, 0, -1, 1.5, '01', '0x1', '1e0', '1.0', 'abc', '%00', '9'.repeat(19), '9'.repeat(500)]) {
    t.equal(verdict(await api.get(id)), '404 not-found', String(id))
    t.equal(verdict(await api.close('cancel', id, 'key')), '404 not-found')
  }
})

t.test('a page has 100 orders by default, and the last has no cursor', async (t) => {
  const { body } = await api.list()
  t.strictSame(body.data, orders.slice(0, 100))
  t.strictSame((await api.list({ cursor: body.next_cursor })).body, { data: orders.slice(100), next_cursor: null })
  t.equal((await api.list({ limit: 105 })).body.next_cursor, null)
})

t.test('each filter pages through exactly its orders, in both directions', async (t) => {
  const filters = [
    {},
    { status: 'pending' },
    { status: 'cancelled' },
    { status: 'completed' },
    { reference: 'cart 2' },
    { reference: 'cart' },
    { reference: 'cart 2', status: 'pending' },
    { idempotency_key: 'key 1' },
    { idempotency_key: 'KEY 1' },
    { idempotency_key: 'key 1', status: 'completed' },
  ]
  for (const filter of filters) {
    const expected = orders.filter((order) => Object.entries(filter).every(([field, value]) => order[field] === value))
    t.strictSame(await everyPage({ ...filter, limit: 7 }), expected, JSON.stringify(filter))
    t.strictSame(await everyPage({ ...filter, limit: 7, direction: 'desc' }), expected.toReversed())
  }
})

t.test('a bad query names its parameter', async (t) => {
  const queries = [
    'limit=0',
    'limit=1001',
    'limit=x',
    'limit=Infinity',
    'limit=-1e999',
    'limit=1&limit=2',
    'direction=up',
    'status=open',
    'cursor=5',
    'reference=%00',
    'idempotency_key=%00',
    'page=2',
  ]
  for (const query of queries) {
    const response = await api.list(query)
    t.strictSame(
      [verdict(response), response.body.errors[0].field],
      ['422 validation-failed', query.split('=')[0]],
      query,
    )
  }
})
