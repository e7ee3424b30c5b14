import { setTimeout as sleep } from 'node:timers/promises'
import { createClient, nodeHttp, type NewOrder } from 'idempotent-orders/client'
import { realCarts } from '../carts.ts'
import { checkingRows, compare, duration, meanwhile, percentile, type Measure } from '../compare.ts'
import { localService, migratedDatabase } from '../contenders.ts'
import { options } from '../options.ts'
import type { Report } from '../report.ts'
import { range, usualOrder } from '../requests.ts'

const CALLERS = 64

export async function measure(report: Report): Promise<void> {
  const ours = await localService(await migratedDatabase())
  const settings = { baseUrl: ours.url, attempts: 1 }

  async function plainFetch(order: NewOrder, signal?: AbortSignal): Promise<unknown> {
    const headers = { 'content-type': 'application/json', 'idempotency-key': crypto.randomUUID() }
    const response = await fetch(`${ours.url}/orders`, { method: 'POST', headers, body: JSON.stringify(order), signal })
    if (response.status !== 201) throw new Error(`Expected 201, got ${response.status}`)
    return response.json()
  }

  // Every call is awaited, so none is left open, and the rows must match the answers exactly.
  const calling =
    (create: (order: NewOrder) => Promise<unknown>, orders: NewOrder[]): Measure =>
    () =>
      checkingRows(ours, { addsRows: true, connections: 0 }, async () => {
        const latencies: number[] = []
        let sent = 0
        const call = (): Promise<unknown> => create(orders[sent++ % orders.length] as NewOrder)
        const milliseconds = await duration(() =>
          meanwhile(sleep(options.seconds * 1000), CALLERS, async () => latencies.push(await duration(call))),
        )
        return { answers: sent, rate: (1000 * sent) / milliseconds, p99: percentile(latencies, 99) }
      })

  for (const [title, orders] of [
    ['One-line creates', range(1000, usualOrder)],
    ['Real-sized carts', realCarts],
  ] as const) {
    report.table(
      await compare(`${title}, ${CALLERS} callers`, {
        'Plain `fetch`': calling(plainFetch, orders),
        'Plain `fetch` with a signal, as a timeout needs': calling(
          (order) => plainFetch(order, new AbortController().signal),
          orders,
        ),
        'The client': calling(createClient(settings).create, orders),
        'The client with `nodeHttp`': calling(createClient({ ...settings, fetch: nodeHttp }).create, orders),
      }),
    )
  }
}
