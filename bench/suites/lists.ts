import { encodeCursor } from '../../src/orders/page.ts'
import { times } from '../../test/support/http.ts'
import { sql } from '../../test/support/sql.ts'
import { compare, median, type Measure } from '../compare.ts'
import { migratedDatabase, service } from '../contenders.ts'
import { options } from '../options.ts'
import { whole, type Report } from '../report.ts'
import { about, range, TENANTS } from '../requests.ts'
import { seed, seededKey, seededTime } from '../seed.ts'
import { call, scriptOf, wrk, type Request } from '../wrk.ts'

const total = options.listedOrders
/** Each tenant's orders come in runs of this many ids, which hold four of them. */
const RUN = 4 * TENANTS
const PENDING = 200 * TENANTS

export async function measure(report: Report): Promise<void> {
  const ours = await service(await migratedDatabase())
  // As in a working shop, only the newest orders are pending, and few are cancelled. Every other run has a reference
  // and a customer of its own, and the rest share one: so each filter has rare values and a very common one.
  const rareOrCommon = `CASE WHEN n / ${RUN} % 2 = 0 THEN 'rare-' || n / ${RUN} ELSE 'common' END`
  await seed(ours.databaseUrl, total, {
    status: `CASE WHEN n > ${total - PENDING} THEN 'pending' WHEN n / ${TENANTS} % 25 = 0 THEN 'cancelled' ELSE 'completed' END`,
    reference: rareOrCommon,
    customer: rareOrCommon,
  })
  for (const statement of ['VACUUM ANALYZE orders', 'CHECKPOINT']) await sql(ours.databaseUrl, statement)

  let drawn = 0
  /** Each round draws new ids from the whole table. An empty page would be quick, so a sample is counted first. */
  const reading =
    (pageSize: number, path: (id: number) => string): Measure =>
    async () => {
      const ids = range(3000, () => 1 + ((++drawn * 7_368_787) % total))
      const requests = ids.map((id) => about(id, path(id)))
      const samples = await times(20, (index: number) => call(ours.url, requests[index] as Request))
      const found = median(samples.map(({ data }: { data: unknown[] }) => data.length))
      if (found < pageSize) throw new Error(`${requests[0]?.path} and its like give only ${found} entries`)
      return wrk(ours.url, scriptOf(requests), 200, 1)
    }
  const listing = (pageSize: number, query: (id: number) => string): Measure =>
    reading(pageSize, (id) => `/orders?${query(id)}`)
  const rare = (id: number): string => `rare-${2 * Math.floor(id / RUN / 2)}`
  const day = (id: number): string => `created_from=${seededTime(id)}&created_before=${seededTime(id + 86_400)}`

  report.table(
    await compare(`Lists of ${whole(total)} orders, 1 connection`, {
      'The first page': listing(100, () => ''),
      'A page anywhere': listing(100, (id) => `cursor=${encodeCursor(`after:${id}`)}`),
      'A page of any one day': listing(100, day),
      'A rare `status`': listing(100, () => 'status=pending'),
      'A common `reference` and a rare `status`': listing(100, () => 'reference=common&status=pending'),
      'A common `customer` on any one day': listing(100, (id) => `customer=common&${day(id)}`),
      'A rare `customer`: 4 orders': listing(4, (id) => `customer=${rare(id)}`),
      'A rare `reference` and a common `status`': listing(3, (id) => `reference=${rare(id)}&status=completed`),
      'A rare `customer` since the first day': listing(4, (id) => `customer=${rare(id)}&created_from=${seededTime(0)}`),
      '`idempotency_key`: 1 order': listing(1, (id) => `idempotency_key=${seededKey(id)}`),
    }),
  )

  // The closes follow the creates, so there are nearly twice as many positions as orders.
  const anywhere = (id: number): string => encodeCursor(`event:${Math.floor(1.8 * id)}`)
  report.table(
    await compare(`Events of ${whole(total)} orders, 1 connection`, {
      'The first page': reading(100, () => '/events'),
      'A page anywhere': reading(100, (id) => `/events?cursor=${anywhere(id)}`),
    }),
  )
}
