// Carts sized like the invoices of the Online Retail data set (Daqing Chen, UCI Machine Learning Repository,
// CC BY 4.0). Only its statistics are used: the text and the prices are made up.
import type { NewOrder } from 'idempotent-orders/client'
import { seededRandom } from '../test/support/random.ts'

/**
 * Pairs of a share of the carts and the most lines that they have. The data set gives 23% with one line, the median,
 * the 99th percentile and the largest. The other points are chosen to give its mean of 21.
 */
const QUANTILES = [
  [0, 1],
  [0.23, 1],
  [0.23, 2],
  [0.5, 10],
  [0.75, 22],
  [0.9, 42],
  [0.97, 85],
  [0.99, 193],
  [0.999, 500],
  [1, 1114],
] as const

function linesAt(share: number): number {
  const above = QUANTILES.findIndex(([upTo]) => upTo > share)
  const [[from, least], [to, most]] = [QUANTILES[above - 1]!, QUANTILES[above]!]
  // By factors, not by equal steps, since small carts are the more common in each span.
  return Math.round(least * (most / least) ** ((share - from) / (to - from)))
}

const random = seededRandom('carts')
const WORDS = [
  'Red,White,Ivory,Vintage,Striped,Floral,Small,Large,Antique,Painted,Spotted,Woodland',
  'glass,enamel,wooden,ceramic,paper,felt,zinc,wicker,linen,brass',
  'lantern,cake stand,lunch box,doormat,tea cosy,photo frame,candle holder,wall clock,gift bag,coat hook',
].map((words) => words.split(','))

const PRODUCTS = Array.from({ length: 4000 }, () => ({
  item: WORDS.map((words) => random.pick(words) as string).join(' '),
  sku: String(10_000 + random.below(80_000)),
  price: (19 + random.below(1500)) / 100,
}))

export const cartOf = (lines: number, index: number): NewOrder => ({
  lines: Array.from({ length: lines }, () => ({ ...random.pick(PRODUCTS), quantity: 1 + random.below(24) })),
  currency: 'GBP',
  reference: `invoice-${index}`,
  customer: `customer-${index % 400}`,
})

const COUNT = 2000

/** Evenly spaced shares, so that the rare large carts come at their true rate. */
export const realCarts: NewOrder[] = random.shuffle(
  Array.from({ length: COUNT }, (_, index) => cartOf(linesAt((index + 0.5) / COUNT), index)),
)
