export const PRICE_DECIMALS = 4

/** Totals stay below this: 15 digits in all, which a double always holds exactly. */
export const TOTAL_LIMIT = 1e11

const UNITS_IN_ONE = 10 ** PRICE_DECIMALS

export interface Amount {
  quantity: number
  price: number
}

/** Whether `amount` is the double that some decimal with at most `decimals` places parses to. */
export function hasAtMostDecimals(amount: number, decimals: number): boolean {
  return Math.round(amount * 10 ** decimals) / 10 ** decimals === amount
}

/** Works in whole ten-thousandths, since in floating point 0.1 × 3 is not 0.3. */
export function totalOf(lines: Amount[]): number {
  let units = 0
  for (const { quantity, price } of lines) units += Math.round(price * UNITS_IN_ONE) * quantity
  return units / UNITS_IN_ONE
}
