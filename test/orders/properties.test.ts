import * as fc from 'fast-check'
import t from 'tap'
import { hasAtMostDecimals, TOTAL_LIMIT, totalOf } from '../../src/orders/money.ts'
import { CART, serviceFor, WIDGET } from '../support/api.ts'
import { POSTGRES } from '../support/database.ts'

fc.configureGlobal({ seed: 20270104 })
const api = await serviceFor(t)

const decimal = (units, places = 4) => Number(`${units}e-${places}`)
const upToDigits = (most) =>
  fc.integer({ min: 1, max: most }).chain((digits) => fc.bigInt(1n, 10n ** BigInt(digits) - 1n))

t.test('totals equal exact integer arithmetic', async (t) => {
  const exact = fc.property(upToDigits(15), upToDigits(9), (units, quantity) => {
    const total = totalOf([{ price: decimal(units), quantity: Number(quantity) }])
    return units * quantity < 10n ** 15n ? total === decimal(units * quantity) : total >= TOTAL_LIMIT
  })
  await t.resolves(fc.assert(exact, { numRuns: 20_000 }))
})

t.test("a cart's total is the exact sum of its lines", async (t) => {
  const exact = fc.property(
    fc.array(fc.tuple(upToDigits(9), upToDigits(3)), { maxLength: 500, size: 'max' }),
    (lines) => {
      const units = lines.reduce((sum, [price, quantity]) => sum + price * quantity, 0n)
      return (
        totalOf(lines.map(([price, quantity]) => ({ price: decimal(price), quantity: Number(quantity) }))) ===
        decimal(units)
      )
    },
  )
  await t.resolves(fc.assert(exact, { numRuns: 200 }))
})

t.test('four decimals are accepted, and a fifth is not', async (t) => {
  const judged = fc.property(upToDigits(15), (units) => {
    return hasAtMostDecimals(decimal(units), 4) && hasAtMostDecimals(decimal(units, 5), 4) === (units % 10n === 0n)
  })
  await t.resolves(fc.assert(judged, { numRuns: 20_000 }))
})

t.test('any interleaving of creates and retries on two replicas leaves one order for each key', POSTGRES, async (t) => {
  const replicas = [api, await serviceFor(t, api.env)]
  const step = fc.record({
    key: fc.nat(7),
    replica: fc.nat(1),
    quantity: fc.nat(3),
    waits: fc.nat(9).map((n) => n === 0),
  })
  let round = 0
  const property = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), async (steps) => {
    const reference = `round ${round++}`
    const sent = []
    for (const { key, replica, quantity, waits } of steps) {
      sent.push(replicas[replica].create(`${reference} ${key}`, { ...WIDGET, quantity, reference }))
      if (waits) await sent.at(-1)
    }
    const responses = await Promise.all(sent)
    const stored = (await api.list({ reference })).body.data
    const validKeys = new Set(steps.filter(({ quantity }) => quantity > 0).map(({ key }) => key))
    const isAnswered = ({ status, text }, index) => {
      const order = stored.find(({ idempotency_key }) => idempotency_key === `${reference} ${steps[index].key}`)
      return status === 422 ? steps[index].quantity === 0 : text === JSON.stringify(order)
    }
    const created = responses.filter(({ status }) => status === 201)
    return stored.length === validKeys.size && created.length === validKeys.size && responses.every(isAnswered)
  })
  await t.resolves(fc.assert(property, { numRuns: 60 }))
})

t.test('no body, header or query gives a 5xx', async (t) => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ unit: fc.nat(0xffff).map((n) => String.fromCharCode(n)) }),
    fc.constant('\0'),
  )
  const value = fc.oneof(text, fc.double(), fc.nat(), fc.jsonValue())
  const oneFieldOff = fc.tuple(
    fc.constantFrom(
      'item',
      'quantity',
      'price',
      'currency',
      'reference',
      'customer',
      'metadata',
      'lines',
      'sku',
      'reason',
    ),
    value,
  )
  const body = fc.oneof(fc.uint8Array(), fc.json(), {
    weight: 4,
    arbitrary: oneFieldOff.chain(([field, off]) =>
      fc.constantFrom(
        { ...WIDGET, [field]: off },
        { ...CART, [field]: off },
        { lines: [WIDGET, { ...WIDGET, [field]: off }] },
        { lines: [off], metadata: { [field]: off } },
        { ...CART, metadata: { [typeof off === 'string' ? off : field]: 'value' } },
      ),
    ),
  })
  const header = fc.string({
    unit: fc
      .integer({ min: 0x20, max: 0xff })
      .filter((n) => n !== 0x7f)
      .map((n) => String.fromCharCode(n)),
  })
  const headers = fc.dictionary(
    fc.constantFrom('content-type', 'idempotency-key', 'prefer', 'x-request-id', 'accept'),
    header,
    { maxKeys: 1 },
  )
  const query = fc.dictionary(
    fc.constantFrom('limit', 'cursor', 'status', 'reference', 'idempotency_key', 'customer', 'created_from'),
    text,
    {
      maxKeys: 2,
    },
  )

  const property = fc.property(fc.uuid(), body, headers, query, async (key, body, headers, query) => {
    const responses = [
      await api.create(key, body, headers),
      await api.close('cancel', 1, key, body, headers),
      await api.list(query),
      await api.events(query),
    ]
    return responses.every(({ status }) => status < 500)
  })
  await t.resolves(fc.assert(property, { numRuns: 500 }))
})
