import t from 'tap'
import { ordersApi, serviceFor } from '../support/api.ts'
import { migratedDatabase, POSTGRES } from '../support/database.ts'
import { until } from '../support/programs.ts'
import { asTenant, SECRET } from '../support/service.ts'
import { count, ONE_LINE, sql } from '../support/sql.ts'

const ROWS = 60_000

const fill = (url, tenant, rows) =>
  sql(
    url,
    `INSERT INTO orders (tenant, idempotency_key, ${ONE_LINE.columns}, reference, customer, status, created_at)
     SELECT ${tenant}, md5(n::text), ${ONE_LINE.values()}, 'cart ' || n, 'regular', 'completed',
       '2020-01-01Z'::timestamptz + n * interval '1 minute'
     FROM generate_series(1, ${rows}) n`,
  )

// Counts rows that were read, so that the test does not depend on the machine's speed.
for (const [state, tenant, rows] of [
  ['empty', "'a'", 0],
  ['one other tenant', "'a'", 3],
  ['all tenants different', 'n::text', 200],
  ['large, without this tenant', '(n % 5)::text', 20_000],
]) {
  t.test(`no request scans a table that was last analysed when ${state}`, POSTGRES, async (t) => {
    const url = await migratedDatabase()
    await sql(url, 'ALTER TABLE orders SET (autovacuum_enabled = false)')
    await fill(url, tenant, rows)
    await sql(url, 'ANALYZE orders')
    const service = await serviceFor(t, { DATABASE_URL: url, GATEWAY_SECRET: SECRET, DATABASE_POOL_SIZE: 1 })
    const api = ordersApi(service.url, asTenant('grown'))
    for (let index = 0; index < 10; index++) await api.create(`while small ${index}`)
    await fill(url, "'grown'", ROWS)

    const { id } = (await api.create('zz new')).body
    t.equal((await api.create('zz new')).status, 200)
    t.equal((await api.get(id)).status, 200)
    for (const filter of [
      {},
      { status: 'pending' },
      { status: 'cancelled' },
      { reference: 'cart 30000' },
      { reference: 'cart 9', status: 'completed' },
      { idempotency_key: 'zz new' },
      { customer: 'regular' },
      { created_from: '2020-01-20' },
      // Whichever of a pair is the rare one, and when both are common.
      { customer: 'regular', status: 'pending' },
      { customer: 'regular', reference: 'cart 30000' },
      { customer: 'regular', status: 'completed' },
      { created_from: '2020-01-01', status: 'pending' },
      { created_from: '2020-01-20', created_before: '2020-01-21', status: 'completed' },
    ]) {
      for (const direction of ['asc', 'desc']) {
        const query = { ...filter, direction, limit: 5 }
        const { next_cursor } = (await api.list(query)).body
        t.equal((await api.list({ ...query, cursor: next_cursor ?? '' })).status, 200)
      }
    }
    t.equal((await api.close('cancel', id, 'key')).status, 200)
    t.equal((await api.close('redact', id, 'key')).status, 200)
    t.equal((await api.events({ limit: 5 })).body.data.length, 5)

    // A backend reports its counts as it ends.
    await service.stop('SIGKILL')
    await until(
      async () =>
        (await count(url, "pg_stat_activity WHERE datname = current_database() AND application_name <> ''")) === 0,
      'the backend to end',
    )
    const [{ read }] = await sql(
      url,
      `SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid) AS read
       FROM pg_stat_user_tables t WHERE relname = 'orders'`,
    )
    t.ok(Number(read) > 200 && Number(read) < ROWS / 20, `${read} rows were read`)
  })
}
