/** An order to send: one line in the short form, a few lines, or now and then hundreds. Each item names its tenant. */
export function randomCart(random, { tenant, key }) {
  const [quantity, cents] = [1 + random.below(9), random.below(10_000)]
  const line = (index) => ({
    item: `${tenant} ${key} ${index}`,
    quantity: quantity + index,
    price: (cents + index) / 100,
  })
  if (random.chance(0.5)) return line(0)
  const length = 1 + random.below(random.chance(0.005) ? 300 : 4)
  return {
    lines: Array.from({ length }, (_, index) => (index % 2 ? line(index) : { ...line(index), sku: `sku ${index}` })),
    currency: 'GBP',
    reference: key,
    customer: `customer ${cents}`,
    metadata: { payment: `payment ${cents}` },
  }
}

/** Everything that the caller chose, as text that is equal for a request, an answer and a row that mean the same. */
export function contentsOf(order) {
  const lines = (order.lines ?? [order]).map(({ item, sku, quantity, price }) => [item, sku, quantity, price])
  return JSON.stringify([lines, order.currency, order.reference, order.customer, order.metadata])
}

/** What a redaction must leave of an order's contents. */
export const redacted = (order) => ({
  lines: (order.lines ?? [order]).map(({ quantity, price }) => ({ item: '[redacted]', quantity, price })),
  currency: order.currency,
})
