// Orders a cart, and can be killed and run again at any point. Usage: checkout.ts CART.json
import { randomUUID } from 'node:crypto'
import { readFileSync, renameSync, writeFileSync } from 'node:fs'
import { createClient, type NewOrder } from 'idempotent-orders/client'

const orders = createClient({
  baseUrl: process.env.ORDERS_URL ?? 'http://127.0.0.1:3000',
  token: process.env.ORDERS_TOKEN,
})
const file = process.argv[2] ?? 'cart.json'
const { key = randomUUID(), ...cart } = JSON.parse(readFileSync(file, 'utf8')) as NewOrder & { key?: string }

// The key reaches the disk before the call, since a key held only in memory dies with the process.
// A real shop would keep it in its cart table.
writeFileSync(`${file}.new`, JSON.stringify({ key, ...cart }, null, 2), { flush: true })
renameSync(`${file}.new`, file)

// The whole cart is one order, so no crash can leave a part of it ordered.
const { order, replayed } = await orders.create(cart, { key })
console.log(`${replayed ? 'Already ordered' : 'Ordered'}: order ${order.id}, for ${order.total_price}`)
