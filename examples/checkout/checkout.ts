// Orders a cart, and can be killed and run again at any point. Usage: checkout.ts CART.json
import { randomUUID } from 'node:crypto'
import { readFileSync, renameSync, writeFileSync } from 'node:fs'
import { createClient, type NewOrder } from 'idempotent-orders/client'

interface Cart {
  reference: string
  lines: (NewOrder & { key?: string })[]
}

const orders = createClient({
  baseUrl: process.env.ORDERS_URL ?? 'http://127.0.0.1:3000',
  token: process.env.ORDERS_TOKEN,
})
const file = process.argv[2] ?? 'cart.json'
const cart = JSON.parse(readFileSync(file, 'utf8')) as Cart

// The keys reach the disk before any call, since a key held only in memory dies with the process.
// A real shop would keep them in its cart table.
for (const line of cart.lines) line.key ??= randomUUID()
writeFileSync(`${file}.new`, JSON.stringify(cart, null, 2), { flush: true })
renameSync(`${file}.new`, file)

for (const { key, ...line } of cart.lines) {
  const { order, replayed } = await orders.create({ ...line, reference: cart.reference }, { key })
  console.log(`${replayed ? 'Already ordered' : 'Ordered'} ${order.item}: order ${order.id}`)
}
