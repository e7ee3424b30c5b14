import { cartOf } from '../carts.ts'
import { compare, creating, loading, type Measure } from '../compare.ts'
import { migratedDatabase, service } from '../contenders.ts'
import { options } from '../options.ts'
import type { Report } from '../report.ts'
import { about, creates, range, usualOrder } from '../requests.ts'
import { seed } from '../seed.ts'
import { sendEach, type Request } from '../wrk.ts'

export async function measure(report: Report): Promise<void> {
  const ours = await service(await migratedDatabase())
  // More than can be closed in a round.
  const seeded = 25_000 * options.seconds
  const reseed = (status?: string) => (): Promise<void> =>
    ours.reset().then(() => seed(ours.databaseUrl, seeded, { status }))
  const toEach = (suffix: string, body?: object): Request[] =>
    range(seeded, (index) => about(index + 1, `/orders/${index + 1}${suffix}`, body))
  const changing = (requests: Request[], changed: string, status?: string): Measure =>
    loading(ours, requests, { status: 200, addsRows: true, counted: `orders WHERE ${changed}`, before: reseed(status) })
  const oneKey = creates({ key: () => 'storm' }, 1)
  const invalid = creates({ order: (index) => ({ ...usualOrder(index), quantity: 0 }) })

  report.table(
    await compare('Each route', {
      Create: creating(ours, creates()),
      Get: loading(ours, toEach(''), { status: 200, addsRows: false, before: reseed() }),
      Complete: changing(toEach('/complete', {}), "status = 'completed'"),
      'Cancel, with a reason': changing(toEach('/cancel', { reason: 'Out of stock' }), "status = 'cancelled'"),
      Redact: changing(toEach('/redact', {}), 'redacted_at IS NOT NULL', "'completed'"),
      'A storm on one key': loading(ours, oneKey, {
        status: 200,
        addsRows: false,
        before: () => sendEach(ours.url, oneKey),
      }),
      'Refusals, each logged': loading(ours, invalid, { status: 422, addsRows: false }),
    }),
  )

  const inLines = (lines: number): Measure => {
    const orders = creating(ours, creates({ order: (index) => cartOf(lines, index) }, 20), 8)
    return () => orders().then((load) => ({ ...load, rate: load.rate * lines }))
  }
  report.table(
    await compare('Lines stored, 8 connections', {
      'In orders of 200': inLines(200),
      'In orders of 2,000': inLines(2000),
    }),
  )
}
