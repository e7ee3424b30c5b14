import { createClient, type NewOrder } from 'idempotent-orders/client'
import { times } from '../../test/support/http.js'
import { startService } from '../../test/support/service.js'
import { count } from '../../test/support/sql.js'
import { compare, type Measure } from '../compare.js'
import { migratedDatabase } from '../contenders.js'
import { options } from '../options.js'
import type { Report } from '../report.js'
import { longestOrder, range, usualOrder } from '../requests.js'

export async function measure(report: Report): Promise<void> {
  const databaseUrl = await migratedDatabase()
  const server = await startService({ DATABASE_URL: databaseUrl })
  const sdk = createClient({ baseUrl: server.url, attempts: 1 })

  async function plainFetch(order: NewOrder): Promise<unknown> {
    const headers = { 'content-type': 'application/json', 'idempotency-key': crypto.randomUUID() }
    const response = await fetch(`${server.url}/orders`, { method: 'POST', headers, body: JSON.stringify(order) })
    if (response.status !== 201) throw new Error(`Expected 201, got ${response.status}`)
    return response.json()
  }

  const calling =
    (create: (order: NewOrder) => Promise<unknown>, orders: NewOrder[], callers: number): Measure =>
    async () => {
      const before = await count(databaseUrl, 'orders')
      const latencies: number[] = []
      const start = performance.now()
      await times(callers, async () => {
        for (let sent = start; sent < start + options.seconds * 1000; sent = performance.now()) {
          await create(orders[latencies.length % orders.length] as NewOrder)
          latencies.push(performance.now() - sent)
        }
      })
      const [answers, seconds] = [latencies.length, (performance.now() - start) / 1000]
      if ((await count(databaseUrl, 'orders')) - before !== answers)
        throw new Error('The rows do not match the answers')
      return {
        answers,
        rate: answers / seconds,
        p99: latencies.sort((a, b) => a - b)[Math.floor(answers * 0.99)] ?? NaN,
      }
    }

  for (const [title, orders, callers] of [
    ['The client, 64 callers', range(1000, usualOrder), 64],
    ['The client, one caller with the longest fields', range(1000, longestOrder), 1],
  ] as const) {
    report.table(
      await compare(title, {
        'Plain `fetch`': calling(plainFetch, orders, callers),
        'The client': calling(sdk.create, orders, callers),
      }),
    )
  }
  await server.stop()
}
