import { compare, creating, loading, type Measure } from '../compare.js'
import { migratedDatabase, service } from '../contenders.js'
import { options } from '../options.js'
import type { Report } from '../report.js'
import { about, creates, range, seed, usualOrder } from '../requests.js'
import { sendEach, type Request } from '../wrk.js'

export async function measure(report: Report): Promise<void> {
  const ours = await service(await migratedDatabase())
  // More than can be closed in a round.
  const pending = 10_000 * options.seconds
  const reseed = (status?: string) => (): Promise<void> =>
    ours.reset().then(() => seed(ours.databaseUrl, 1, pending, status))
  const oneKey = creates({ key: () => 'storm' }, 1)

  const closes = (verb: string): Request[] =>
    range(pending, (index) => about(index + 1, `/orders/${index + 1}/${verb}`, {}))
  const counted = "orders WHERE status <> 'pending'"
  const closing = (verb: string): Measure =>
    loading(ours, closes(verb), { status: 200, addsRows: true, counted, before: reseed() })
  const gets = range(pending, (index) => about(index + 1, `/orders/${index + 1}`))
  const invalid = creates({ order: (index) => ({ ...usualOrder(index), quantity: 0 }) })

  report.table(
    await compare('Each route', {
      Create: creating(ours, creates()),
      'A storm on one key': loading(ours, oneKey, {
        status: 200,
        addsRows: false,
        before: () => sendEach(ours.url, oneKey),
      }),
      'Refusals, each logged': loading(ours, invalid, { status: 422, addsRows: false }),
      Get: loading(ours, gets, { status: 200, addsRows: false, before: reseed() }),
      Complete: closing('complete'),
      Cancel: closing('cancel'),
      'Cancel, all refused as closed': loading(ours, closes('cancel'), {
        status: 409,
        addsRows: false,
        counted: 'idempotency_keys',
        before: reseed("'completed'"),
      }),
    }),
  )
  await ours.stop()
}
