import { bearer, startGateway } from '../../test/support/gateway.ts'
import { startPgBouncer } from '../../test/support/pgbouncer.ts'
import { asTenant } from '../../test/support/service.ts'
import { sql } from '../../test/support/sql.ts'
import { compare, creating, loading } from '../compare.ts'
import { afterSuite, embeddedService, migratedDatabase, service, type Contender } from '../contenders.ts'
import type { Report } from '../report.ts'
import { creates, range, tenantOf, TENANTS } from '../requests.ts'
import { seed } from '../seed.ts'
import { sendEach } from '../wrk.ts'

/** A service whose plans and statistics date from when its million orders were a hundred. */
async function grownService(): Promise<Contender> {
  const grown = await service(await migratedDatabase())
  await sql(grown.databaseUrl, 'ALTER TABLE orders SET (autovacuum_enabled = false)')
  await sendEach(grown.url, creates({ key: (index) => `early-${index}` }, 50))
  await sql(grown.databaseUrl, 'ANALYZE orders')
  await sendEach(grown.url, creates({ key: (index) => `planned-${index}` }, 50))
  await seed(grown.databaseUrl, 1_000_000, { randomKeys: true })
  await sql(grown.databaseUrl, 'CHECKPOINT')
  return grown
}

export async function measure(report: Report): Promise<void> {
  const databaseUrl = await migratedDatabase()
  const bouncer = await startPgBouncer(databaseUrl)
  afterSuite(bouncer.stop)
  const [ours, pooled, embedded, grown] = [
    await service(databaseUrl),
    await service(databaseUrl, bouncer.url),
    await embeddedService(),
    await grownService(),
  ]
  const gateway = await startGateway([ours.url], range(TENANTS, tenantOf))
  afterSuite(() => gateway.stop())
  const ofTenants = (tenants: number): ReturnType<typeof creates> =>
    creates({ headers: (index) => asTenant(tenantOf(index, tenants)) })

  report.table(
    await compare('Creates, with one thing changed', {
      Baseline: creating(ours, creates()),
      'Through nginx': creating(
        { ...ours, url: gateway.url },
        creates({ headers: (index) => bearer(tenantOf(index)) }),
      ),
      'Through PgBouncer': creating(pooled, creates()),
      'The embedded database': creating(embedded, creates({ headers: () => ({}) })),
      'One tenant': creating(ours, ofTenants(1)),
      '10,000 tenants': creating(ours, ofTenants(10_000)),
      'A million orders, last analysed at 50': loading(grown, creates(), { status: 201, addsRows: true }),
    }),
  )
}
