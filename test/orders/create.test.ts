import { randomUUID } from 'node:crypto'
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { post, tally, times, verdict } from '../support/http.ts'
import { until } from '../support/programs.ts'

const api = await serviceFor(t)

t.test('a new order', async (t) => {
  const { status, headers, body } = await api.create('first')
  t.equal(status, 201)
  t.strictSame(body, {
    id: 1,
    idempotency_key: 'first',
    ...WIDGET,
    lines: [{ ...WIDGET, total_price: 0.3 }],
    total_price: 0.3,
    status: 'pending',
    created_at: body.created_at,
  })
  t.match(body.created_at, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/)
  t.ok(Math.abs(Date.parse(body.created_at) - Date.now()) < 60_000)
  t.equal(headers.location, '/orders/1')
  t.notOk(headers['idempotent-replayed'])
})

t.test('accepted input is stored, and replays without a mismatch', async (t) => {
  const cases = [
    [{ item: ' \t padded\u00a0\n' }, { item: 'padded' }],
    [{ item: ` ${'😀'.repeat(500)} `, reference: '😀'.repeat(255) }, { item: '😀'.repeat(500) }],
    [{ item: 'a "b" \\ \\u0000 <c>\n\u0001\u2028\uffff é' }, {}],
    [
      { currency: 'gBp', reference: ' cart 7 ' },
      { currency: 'GBP', reference: 'cart 7' },
    ],
    [
      { currency: null, reference: null },
      { currency: undefined, reference: undefined },
    ],
    [{ price: 0 }, { total_price: 0 }],
    [{ price: 19.99 }, { total_price: 59.97 }],
    [{ price: 0.0001, quantity: 1e9 }, { total_price: 100_000 }],
    [{ price: 99_999_999_999.9999, quantity: 1 }, { total_price: 99_999_999_999.9999 }],
  ]
  for (const [sent, changed] of cases) {
    const key = randomUUID()
    const first = await api.create(key, { ...WIDGET, ...sent })
    for (const [field, value] of Object.entries({ ...sent, ...changed })) t.equal(first.body[field], value, field)
    const replay = await api.create(key, { ...WIDGET, ...sent })
    t.strictSame([replay.text, replay.headers['idempotent-mismatch']], [first.text, undefined])
    t.equal((await api.get(first.body.id)).text, first.text)
  }
})

t.test('a refused field is named, and the key stays free', async (t) => {
  const cases = [
    [{ item: '  ' }, 'item', 'too-short'],
    [{ item: 'x'.repeat(501) }, 'item', 'too-long'],
    [{ item: 'a\0b' }, 'item', 'invalid'],
    [{ item: 'a\ud800b' }, 'item', 'invalid'],
    [{ item: 5 }, 'item', 'wrong-type'],
    [{ quantity: 1e9 + 1 }, 'quantity', 'too-large'],
    [{ price: '1' }, 'price', 'wrong-type'],
    [{ price: 0.00001 }, 'price', 'too-precise'],
    [{ price: 0.1 + 0.2 }, 'price', 'too-precise'],
    [{ price: 1e308 }, 'price', 'too-large'],
    [{ price: 100, quantity: 1e9 }, 'total_price', 'too-large'],
    [{ currency: 'EURO' }, 'currency', 'invalid'],
    [{ currency: 'EUR\n' }, 'currency', 'invalid'],
    [{ reference: '' }, 'reference', 'too-short'],
    [{ reference: 'x'.repeat(256) }, 'reference', 'too-long'],
    [{ curency: 'EUR' }, 'curency', 'unknown'],
    [{ total_price: 1 }, 'total_price', 'unknown'],
  ]
  for (const [sent, field, code] of cases) {
    const response = await api.create('still free', { ...WIDGET, ...(sent as object) })
    t.equal(verdict(response), '422 validation-failed')
    t.strictSame(
      response.body.errors.map((error) => [error.field, error.code]),
      [[field, code]],
    )
    t.match(response.body.detail, field)
  }
  t.equal((await api.create('still free')).status, 201)
})

t.test('every bad field has one entry, up to twenty', async (t) => {
  const { body } = await api.create('many', { item: '', quantity: -1.5, extra: 1 })
  t.strictSame(body.errors.map(({ field }) => field).sort(), ['extra', 'item', 'price', 'quantity'])
  const flood = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`field${index}`, 1]))
  t.equal((await api.create('many', flood)).body.errors.length, 20)
  for (const text of ['null', '[]', '"x"', '{"item":"x","quantity":1,"price":1e999}', '{"__proto__":{}}']) {
    t.equal(verdict(await api.create('many', text)), '422 validation-failed', text)
  }
})

t.test('a body that cannot be read is refused with its own cause first', async (t) => {
  t.match((await api.create('unread', '{"item":"x",}')).body.detail, /^Expected double-quoted property name/)
  t.match((await api.create('unread', Buffer.from([0x1f, 0x8b]))).body.detail, /^The body is not UTF-8/)
  t.equal((await api.create('unread')).status, 201, 'and its key stays free')
})

t.test('spelling is not a difference', async (t) => {
  await api.create('spelling', { item: 'Tea', quantity: 10, price: 9.99, currency: 'EUR' })
  await api.create('zero', { ...WIDGET, price: 0 })
  const cases = [
    ['spelling', '{ "currency": "eur",\r\n "price": 9.990, "quantity": 1e1, "item": " T\\u0065a", "reference": null }'],
    ['spelling', '\ufeff{"item":"Tea","quantity":10.0,"price":999e-2,"currency":"EUR"}'],
    ['zero', '{"item":"Widget","quantity":3,"price":-0}'],
  ]
  for (const [key, text] of cases)
    t.equal((await api.create(key, text, { prefer: 'handling=strict' })).status, 200, text)
})

t.test('a change of any field is a mismatch, and is logged', async (t) => {
  await api.create('differs')
  for (const change of [
    { item: 'widget' },
    { quantity: 4 },
    { price: 0.1001 },
    { currency: 'EUR' },
    { reference: 'r' },
  ]) {
    t.equal((await api.create('differs', { ...WIDGET, ...change })).headers['idempotent-mismatch'], 'true')
  }
  await until(() => /"key":"differs".*mismatch/.test(api.output), 'the log line')
})

t.test('parallel creates each get their own order, beside refusals', async (t) => {
  const line = (index) => ({ item: `item ${index}`, quantity: index % 3, price: index })
  const responses = await times(300, (index) => api.create(`parallel ${index}`, line(index)))
  t.strictSame(tally(responses), { 201: 200, 422: 100 })
  const stored = new Map((await api.list({ limit: 1000 })).body.data.map((order) => [order.id, order]))
  const created = responses.filter(({ status }) => status === 201).map(({ body }) => body)
  t.strictSame(
    created.map(({ id }) => stored.get(id)),
    created,
  )
  t.ok(responses.every(({ status, body }, index) => status === 422 || body.item === line(index).item))
})

t.test('a query on a write is refused, not ignored', async (t) => {
  for (const [path, body] of [
    ['/orders', WIDGET],
    ['/orders/1/cancel', {}],
  ]) {
    t.hasStrict(await post(`${api.url}${path}?dry_run=true`, 'query', body), {
      status: 422,
      body: { errors: [{ field: 'dry_run' }] },
    })
  }
})
