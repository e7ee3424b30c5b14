import { encodeCursor } from '../../src/orders/ids.js'
import { sql } from '../../test/support/sql.js'
import { compare, type Measure } from '../compare.js'
import { migratedDatabase, service } from '../contenders.js'
import { options } from '../options.js'
import type { Report } from '../report.js'
import { about, range, seed, seededKey, seededReference, TENANTS } from '../requests.js'
import { wrk } from '../wrk.js'

export async function lists(report: Report): Promise<void> {
  const total = options.listedOrders
  const ours = await service(await migratedDatabase())
  // As in a working shop: only the newest orders are pending, and few are cancelled.
  const status = `CASE WHEN n > ${total - 200 * TENANTS} THEN 'pending' WHEN n / ${TENANTS} % 25 = 0 THEN 'cancelled' ELSE 'completed' END`
  await seed(ours.databaseUrl, 1, total, status)
  for (const statement of ['VACUUM ANALYZE orders', 'CHECKPOINT']) await sql(ours.databaseUrl, statement)

  // Spread over the whole table, so that most requests are for rows that no other has touched.
  const ids = range(5000, (index) => 1 + ((index * 7_368_787) % total))
  const listing = (query: (id: number) => string): Measure => {
    const requests = ids.map((id) => about(id, `/orders?${query(id)}`))
    return () => wrk(ours.url, requests, 200, 1, options.seconds)
  }
  const deep = (id: number): string => `cursor=${encodeCursor(Math.floor(total * 0.5 + id * 0.3))}`

  report.table(
    await compare(`Lists of ${total.toLocaleString('en')} orders, 1 connection`, {
      'The first page': listing(() => ''),
      'The newest page': listing(() => 'direction=desc'),
      'A deep page': listing(deep),
      '`status=pending`': listing(() => 'status=pending'),
      '`status=cancelled`, a deep page': listing((id) => `status=cancelled&${deep(id)}`),
      '`reference`': listing((id) => `reference=${seededReference(id)}`),
      '`reference` and `status`': listing((id) => `reference=${seededReference(id)}&status=completed`),
      '`idempotency_key`': listing((id) => `idempotency_key=${seededKey(id)}`),
    }),
  )
  await ours.stop()
}
