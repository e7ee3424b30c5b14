import type { EventPage, Order } from 'idempotent-orders/client'
import { asTenant } from '../../test/support/service.ts'
import { checkingRows, compare, duration, meanwhile, median, percentile, type Measure } from '../compare.ts'
import { migratedDatabase, service, type Contender } from '../contenders.ts'
import { options } from '../options.ts'
import { whole, type Report } from '../report.ts'
import { creates, eventsAfter, range, tenantOf, TENANTS } from '../requests.ts'
import { seed } from '../seed.ts'
import { call, poll, scriptOf, wrk, type Load, type Request } from '../wrk.ts'

/** Returns a function that reads a tenant's next page each time that it is called. */
function follow({ url }: Contender, tenant: string): () => Promise<EventPage> {
  let cursor: string | undefined
  return async () => {
    const page = await call<EventPage>(url, eventsAfter(tenant, cursor))
    cursor = page.next_cursor
    return page
  }
}

/** One reader reads a backlog from its start. Its rate is in events, and its p99 is a page's. */
async function catchingUp(): Promise<Measure> {
  const backlog = 50_000
  const ours = await service(await migratedDatabase())
  await seed(ours.databaseUrl, backlog, { tenants: 1 })
  return async () => {
    const nextPage = follow(ours, tenantOf(0))
    const pageTimes: number[] = []
    let [answers, more] = [0, true]
    while (more) {
      const start = performance.now()
      const page = await nextPage()
      pageTimes.push(performance.now() - start)
      answers += page.data.length
      more = page.has_more
    }
    if (answers !== backlog) throw new Error(`${backlog} orders, but ${answers} events`)
    return { answers, rate: (1000 * answers) / pageTimes.reduce((a, b) => a + b), p99: percentile(pageTimes, 99) }
  }
}

export async function measure(report: Report): Promise<void> {
  const ours = await service(await migratedDatabase())
  const script = scriptOf(creates())
  const load = (seconds: number): Promise<Load> => wrk(ours.url, script, 201, 64, seconds)
  // Long enough that most polls find a whole second's events.
  const seconds = Math.max(options.seconds, 3)

  async function loadWhilePolling(limit: number): Promise<Load> {
    const polling = poll(ours.url, eventsAfter('tenant-@TENANT', '@CURSOR', limit), TENANTS, seconds)
    const [result, { polls, events }] = await Promise.all([load(seconds), polling])
    if (polls < 0.95 * TENANTS * seconds || events < Math.min(result.answers, polls * limit) / 2)
      throw new Error(`${result.answers} creates, but ${events} events read in ${polls} polls`)
    return result
  }

  const creatingWith =
    (run: () => Promise<Load>): Measure =>
    async () => {
      await ours.reset()
      return checkingRows(ours, { addsRows: true }, run)
    }

  report.table(
    await compare('The feed', {
      Creates: creatingWith(() => load(seconds)),
      [`Creates while ${TENANTS} tenants each poll once a second, for the default 100 events`]: creatingWith(() =>
        loadWhilePolling(100),
      ),
      'The same, with pages large enough to read every event': creatingWith(() => loadWhilePolling(1000)),
      'Events read by one reader that is catching up': await catchingUp(),
    }),
  )

  await ours.reset()
  const probes = range(4, (index) => `probe-${index}`).map((tenant) => ({
    create: creates({ headers: () => asTenant(tenant) }, 1)[0] as Request,
    nextPage: follow(ours, tenant),
  }))
  const delays: number[] = []
  await meanwhile(load(2 * options.rounds * options.seconds), probes.length, async (index) => {
    const { create, nextPage } = probes[index]!
    const { id } = await call<Order>(ours.url, create)
    const deadline = Date.now() + 10_000
    delays.push(
      await duration(async () => {
        while (!(await nextPage()).data.some(({ order }) => order.id === id)) {
          if (Date.now() > deadline) throw new Error(`Order ${id} never came in the feed`)
        }
      }),
    )
  })
  report.note(
    `Under that load of creates, a reader that asked at an order's 201 had its event after ${median(delays).toFixed(1)} ms ` +
      `at the median and ${percentile(delays, 99).toFixed(1)} ms at p99, over ${whole(delays.length)} orders.`,
  )
}
