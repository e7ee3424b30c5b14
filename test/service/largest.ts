/** How many of the largest orders a flooding tenant starts with. They fill several pages, and have the first ids. */
export const LARGEST_ORDERS = 8

const line = { item: 'i'.repeat(160), sku: 's'.repeat(56), quantity: 1, price: 1 }

/** The most lines that an order can have, in a body just under the limit. */
export const LARGEST_CART = JSON.stringify({ lines: Array(2000).fill(line) })
