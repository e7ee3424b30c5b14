// One sweep: ships each pending order once, and completes it. Usage: worker.ts LABEL_FOLDER
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createClient, OrdersError } from 'idempotent-orders/client'

const orders = createClient({
  baseUrl: process.env.ORDERS_URL ?? 'http://127.0.0.1:3000',
  token: process.env.ORDERS_TOKEN,
})
const labels = process.argv[2] ?? 'labels'
mkdirSync(labels, { recursive: true })

// Ids can commit out of order, so every sweep starts from the beginning, never from a saved cursor.
for await (const order of orders.list({ status: 'pending' })) {
  // A crash before the next step shows this order again, so the side effect is keyed by its id.
  writeFileSync(join(labels, `${order.id}.txt`), `${order.quantity} × ${order.item}\n`, { flush: true })
  try {
    await orders.complete(order.id, { key: `fulfil-${order.id}` })
    console.log(`Completed order ${order.id}`)
  } catch (error) {
    if (!(error instanceof OrdersError) || error.code !== 'order-closed') throw error
    console.log(`Order ${order.id} was ${error.problem?.order_status} meanwhile: check its label`)
  }
}
