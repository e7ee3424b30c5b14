import t from 'tap'
import { allData, allPages, cartOf, serviceFor, WIDGET } from '../support/api.ts'
import { send, times, verdict } from '../support/http.ts'

const api = await serviceFor(t)
const orders = []
for (let index = 0; index < 105; index++) {
  const { body } = await api.create(`key ${index}`, {
    ...WIDGET,
    reference: index % 5 ? `cart ${index % 5}` : null,
    customer: `customer ${index % 2}`,
  })
  orders.push(index % 3 ? body : (await api.close(index % 2 ? 'cancel' : 'complete', body.id, 'close')).body)
}

const everyPage = (query) => allData(api.list, query)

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
    { customer: 'customer 1' },
    { customer: 'customer 1', reference: 'cart 2', status: 'cancelled' },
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

t.test('an empty cursor is no cursor', async (t) => {
  t.equal((await api.list({ cursor: '' })).text, (await api.list()).text)
})

t.test('a time may have any offset or precision, and a date is its midnight in UTC', async (t) => {
  const { id, created_at } = orders[50]
  const isListed = async (query) =>
    (await send(`${api.url}/orders?limit=1000&${query}`)).body.data.some((order) => order.id === id)
  const shifted = (hours) => new Date(Date.parse(created_at) + hours * 3_600_000).toISOString().slice(0, -1)
  const atOrBefore = [
    created_at,
    created_at.toLowerCase(),
    `${shifted(2)}+02:00`,
    `${shifted(2)}%2B02:00`,
    `${shifted(-5.5)}-05:30`,
    shifted(0).slice(0, 10),
    '0000-01-01',
    '2016-12-31T23:59:60Z',
  ]
  const after = [`${shifted(0)}000001Z`, `${shifted(0)}-00:01`, shifted(24).slice(0, 10), '9999-12-31']
  for (const time of [...atOrBefore, ...after]) {
    const found = { from: await isListed(`created_from=${time}`), before: await isListed(`created_before=${time}`) }
    t.strictSame(found, { from: atOrBefore.includes(time), before: after.includes(time) }, time)
  }
})

t.test('a page ends once it has passed 1 MiB, and its cursor goes on', async (t) => {
  const large = await serviceFor(t)
  const created = await times(12, async (index) => (await large.create(`${index}`, cartOf(1000, 200))).body)
  const pages = await allPages(large.list)
  t.strictSame(
    pages.map(({ data }) => data.length),
    [5, 5, 2],
  )
  t.strictSame(
    pages.flatMap(({ data }) => data),
    created.sort((a, b) => a.id - b.id),
  )
  t.strictSame(
    (await allPages(large.events)).map(({ data }) => data.length),
    [5, 5, 2],
  )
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
    'customer=',
    'created_from=yesterday',
    'created_from=2027-02-30',
    'created_from=2027-01-01T10:00:00',
    'created_before=2027-01-01T24:00:00Z',
    'created_before=2027-01-01T10:00:00-25:00',
    'cursor=YWZ0ZXI6Mg&created_from=2027-01-01',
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
