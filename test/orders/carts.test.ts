import t from 'tap'
import { CART, cartOf, faultsOf, outcomeOf, serviceFor, WIDGET } from '../support/api.ts'
import { tally, times, verdict } from '../support/http.ts'

const api = await serviceFor(t)
const withLine = (change) => ({ lines: [WIDGET, { ...WIDGET, ...change }] })
const pairs = (length) => Object.fromEntries(Array.from({ length }, (_, index) => [`name ${index}`, 'value']))

t.test('a cart is one order', async (t) => {
  const created = await api.create('cart', CART)
  t.strictSame(created.body, {
    ...CART,
    id: 1,
    idempotency_key: 'cart',
    lines: [
      { ...CART.lines[0], total_price: 20.34 },
      { ...CART.lines[1], total_price: 18 },
    ],
    total_price: 38.34,
    status: 'pending',
    created_at: created.body.created_at,
  })
  t.equal((await api.get(1)).text, created.text)
  t.equal((await api.create('cart', CART)).text, created.text)
})

t.test('lines keep their order, equal ones included, and metadata keeps its text', async (t) => {
  const metadata = JSON.parse('{"__proto__":" a\\n","10":"","9":"\\\\u0000 \\" é","toJSON":"x","a/b~":"😀"}')
  const lines = ['b', 'a', 'b', 'b'].map((item) => ({ ...WIDGET, item }))
  const { id } = (await api.create('kept', { lines, metadata })).body
  const { body } = await api.get(id)
  t.strictSame(
    body.lines,
    lines.map((line) => ({ ...line, total_price: 0.3 })),
  )
  t.equal(body.total_price, 1.2)
  t.strictSame(Object.entries(body.metadata).sort(), Object.entries(metadata).sort())
})

t.test('every way to write one request is a replay', async (t) => {
  const first = await api.create('one line', { lines: [WIDGET] })
  t.hasStrict(first.body, WIDGET, 'an order of one line also shows it at the top')
  for (const body of [
    WIDGET,
    { ...WIDGET, lines: null, customer: null, metadata: null },
    { lines: [{ ...WIDGET, item: ' Widget ', sku: null }], item: null, quantity: null, price: null, metadata: {} },
  ]) {
    t.equal(outcomeOf(await api.create('one line', body)), '200 replay')
  }
  t.equal(
    outcomeOf(await api.create('cart', { ...CART, metadata: { channel: 'storefront', payment: 'pi_1' } })),
    '200 replay',
  )
})

t.test('any other cart is a mismatch', async (t) => {
  const [lantern, postage] = CART.lines
  for (const change of [
    { lines: [postage, lantern] },
    { lines: [lantern] },
    { lines: [{ ...lantern, sku: '71054' }, postage] },
    { customer: 'another' },
    { metadata: { ...CART.metadata, payment: 'pi_1 ' } },
    { metadata: {} },
  ]) {
    t.equal(outcomeOf(await api.create('cart', { ...CART, ...change })), '200 mismatch', JSON.stringify(change))
  }
})

t.test('bad input refuses the whole order, is named, and leaves the key free', async (t) => {
  const dear = { item: 'Yacht', quantity: 1, price: 6e10 }
  const cases = [
    [{}, ['item required', 'quantity required', 'price required']],
    [{ lines: [] }, ['lines too-short']],
    [{ lines: {} }, ['lines wrong-type']],
    [{ lines: [WIDGET, null] }, ['lines.1 wrong-type']],
    [cartOf(2001), ['lines too-long']],
    [{ ...CART, item: 'Widget' }, ['item invalid']],
    [{ ...WIDGET, sku: '1' }, ['sku unknown']],
    [withLine({ quantity: 0 }), ['lines.1.quantity too-small']],
    [withLine({ price: undefined }), ['lines.1.price required']],
    [withLine({ sku: 'x'.repeat(65) }), ['lines.1.sku too-long']],
    [withLine({ colour: 'red' }), ['lines.1.colour unknown']],
    [{ lines: [dear, dear] }, ['total_price too-large']],
    [{ lines: [dear, { ...dear, item: '' }] }, ['lines.1.item too-short', 'total_price too-large']],
    [{ ...dear, quantity: 2, currency: 'E' }, ['currency invalid', 'total_price too-large']],
    [{ ...CART, customer: 17850 }, ['customer wrong-type']],
    [{ ...CART, metadata: [] }, ['metadata wrong-type']],
    [{ ...CART, metadata: pairs(51) }, ['metadata too-long']],
    [{ ...CART, metadata: { 'a/b': 1 } }, ['metadata.a/b wrong-type']],
    [{ ...CART, metadata: { a: 'x'.repeat(501) } }, ['metadata.a too-long']],
    [{ ...CART, metadata: { a: '\0' } }, ['metadata.a invalid']],
    [{ ...CART, metadata: { 'a\0': '' } }, ['metadata.a\0 invalid']],
    [{ ...CART, metadata: { '': '' } }, ['metadata. too-short']],
    [{ ...CART, metadata: { ['x'.repeat(41)]: '' } }, [`metadata.${'x'.repeat(41)} too-long`]],
  ]
  for (const [body, faults] of cases) t.strictSame(faultsOf(await api.create('still free', body)), faults)
  t.equal((await api.create('still free', { ...cartOf(2000), metadata: pairs(50) })).status, 201)
})

t.test('a body may have 512 KiB, and a refusal stays small', async (t) => {
  const padded = (bytes) => JSON.stringify(CART).padEnd(bytes)
  t.equal(verdict(await api.create('padded', padded(524_289))), '413 payload-too-large')
  t.equal((await api.create('padded', padded(524_288))).status, 201)
  for (const body of [{ lines: Array(170_000).fill({}) }, { ...WIDGET, ['x'.repeat(500_000)]: 1 }]) {
    const refusal = await api.create('flood', body)
    t.equal(verdict(refusal), '422 validation-failed')
    t.ok(refusal.text.length < 4000)
  }
})

t.test('large, small and refused carts at once each get their own answer', async (t) => {
  const sizes = [2000, 1, 0, 300, 2]
  const carts = Array.from({ length: 30 }, (_, index) => ({
    ...cartOf(sizes[index % 5]),
    metadata: { index: `${index}` },
  }))
  const createAll = () => times(30, (index) => api.create(`mixed ${index}`, carts[index]))
  const first = await createAll()
  t.strictSame(tally(first), { 201: 24, 422: 6 })

  const created = (responses) => responses.filter(({ status }) => status < 300)
  const texts = (responses) => created(responses).map(({ text }) => text)
  const orders = created(first).map(({ body }) => body)
  t.ok(orders.every(({ lines, metadata }) => lines.length === sizes[metadata.index % 5]))
  t.strictSame(texts(await createAll()), texts(first), 'so do their replays')
  t.strictSame(texts(await times(24, (index) => api.get(orders[index].id))), texts(first), 'and their gets')
  const closed = await times(24, (index) => api.close('complete', orders[index].id, 'key'))
  t.ok(
    closed.every(({ body }, index) => body.lines.length === orders[index].lines.length),
    'and their closes',
  )
})
