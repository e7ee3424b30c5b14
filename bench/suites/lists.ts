import type { OrderPage } from 'idempotent-orders/client'
import { encodeCursor } from '../../src/orders/ids.js'
import { send, times } from '../../test/support/http.js'
import { sql } from '../../test/support/sql.js'
import { compare, median, type Measure } from '../compare.js'
import { migratedDatabase, service } from '../contenders.js'
import { options } from '../options.js'
import type { Report } from '../report.js'
import { about, range, seed, seededKey, seededReference, TENANTS } from '../requests.js'
import { wrk } from '../wrk.js'

export async function measure(report: Report): Promise<void> {
  const total = options.listedOrders
  const ours = await service(await migratedDatabase())
  // As in a working shop: only the newest orders are pending, and few are cancelled.
  const status = `CASE WHEN n > ${total - 200 * TENANTS} THEN 'pending' WHEN n / ${TENANTS} % 25 = 0 THEN 'cancelled' ELSE 'completed' END`
  await seed(ours.databaseUrl, 1, total, status)
  for (const statement of ['VACUUM ANALYZE orders', 'CHECKPOINT']) await sql(ours.databaseUrl, statement)

  let drawn = 0
  /** Each round draws new ids from the whole table. An empty page would be quick, so a sample is counted first. */
  const listing =
    (pageSize: number, query: (id: number) => string): Measure =>
    async () => {
      const ids = range(5000, () => 1 + ((++drawn * 7_368_787) % total))
      const requests = ids.map((id) => about(id, `/orders?${query(id)}`))
      const samples = await times(20, (index: number) => send(ours.url + requests[index]?.path, requests[index]))
      const found = median(samples.map(({ body }: { body: OrderPage }) => body.data.length))
      if (found < pageSize) throw new Error(`${requests[0]?.path} and its like list only ${found} orders`)
      return wrk(ours.url, requests, 200, 1, options.seconds)
    }
  const deep = (id: number): string => `cursor=${encodeCursor(Math.floor(total * 0.5 + id * 0.3))}`

  report.table(
    await compare(`Lists of ${total.toLocaleString('en')} orders, 1 connection`, {
      'The first page': listing(100, () => ''),
      'The newest page': listing(100, () => 'direction=desc'),
      'A deep page': listing(100, deep),
      '`status=pending`': listing(100, () => 'status=pending'),
      '`status=cancelled`, a deep page': listing(25, (id) => `status=cancelled&${deep(id)}`),
      '`reference`': listing(4, (id) => `reference=${seededReference(id)}`),
      '`reference` and `status`': listing(4, (id) => `reference=${seededReference(id)}&status=completed`),
      '`idempotency_key`': listing(1, (id) => `idempotency_key=${seededKey(id)}`),
    }),
  )
  await ours.stop()
}
