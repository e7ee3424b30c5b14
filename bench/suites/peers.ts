import { realCarts } from '../carts.ts'
import { compare, creating, loading, replaying } from '../compare.ts'
import { migratedDatabase, ordersRival, service } from '../contenders.ts'
import { whole, type Report } from '../report.ts'
import { creates } from '../requests.ts'

export async function measure(report: Report): Promise<void> {
  const [ours, redis] = [await service(await migratedDatabase()), await ordersRival('redis')]
  const fresh = creates()

  report.chartedTable(
    await compare('One-line creates, 64 connections', {
      'Redis peer': creating(redis, fresh),
      'This service': creating(ours, fresh),
      'Plain algorithm': creating(await ordersRival('plain'), fresh),
      'No database': loading(await ordersRival('ceiling'), fresh, { status: 201, addsRows: false }),
    }),
  )
  const sideBySide = (title: string, requests: typeof fresh, connections: number): ReturnType<typeof compare> =>
    compare(title, {
      'Redis peer': creating(redis, requests, connections),
      'This service': creating(ours, requests, connections),
    })
  report.chartedTable(await sideBySide('One-line creates, 256 connections', fresh, 256))
  report.table(await sideBySide('One-line creates, 1 connection', fresh, 1))
  report.note(`The service's peak memory on one-line creates was ${whole(ours.peakMemoryMiB())} MiB.`)

  const carts = creates({ order: (index) => realCarts[index] as object }, realCarts.length)
  report.chartedTable(await sideBySide('Real-sized carts, 64 connections', carts, 64))

  const known = creates({ key: (index) => `known-${index}` }, 5000)
  report.table(
    await compare('Replays', {
      'Redis peer': await replaying(redis, known),
      'This service': await replaying(ours, known),
    }),
  )
}
