import t from 'tap'
import { ordersApi, serviceFor } from '../support/api.ts'
import { migratedDatabase, POSTGRES } from '../support/database.ts'
import { send, tally, times, verdict } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { asTenant, SECRET } from '../support/service.ts'
import { countLockWaiters, holdOpen, sql, urlWith } from '../support/sql.ts'

t.test(
  "one tenant's slow lists leave room for writes and /readyz, and other tenants' reads go next",
  POSTGRES,
  async (t) => {
    const service = await serviceFor(t, { GATEWAY_SECRET: SECRET, DATABASE_POOL_SIZE: 4 })
    const url = service.env.DATABASE_URL
    const [busy, quiet] = ['busy', 'quiet'].map((tenant) => ordersApi(service.url, asTenant(tenant)))
    await busy.create('order')
    // Every list now waits for a lock of ours, and then takes a moment. Writes and /readyz do neither.
    await sql(
      url,
      `ALTER PROCEDURE require_order_indexes RENAME TO require_at_once;
     CREATE PROCEDURE require_order_indexes() LANGUAGE plpgsql AS $$ BEGIN
       PERFORM pg_advisory_xact_lock_shared(1), pg_sleep(0.02) WHERE current_query() LIKE '%has_more%';
       CALL require_at_once();
     END $$`,
    )
    const release = await holdOpen(url, 'SELECT pg_advisory_xact_lock(1)')
    const hasOpen = async (requests) =>
      (await send(`${service.url}/metrics`)).text.includes(`open_requests ${requests}\n`)

    let answered = 0
    const lists = times(40, () => busy.list().finally(() => answered++))
    await until(() => hasOpen(40), 'the lists to arrive')
    t.equal((await busy.create('another')).status, 201)
    t.equal((await send(`${service.url}/readyz`)).status, 200)

    const aheadOfQuiet = quiet.list().then(() => answered)
    await until(() => hasOpen(41), "the other tenant's list to arrive")
    await release()
    t.ok((await aheadOfQuiet) < 10)
    t.strictSame(tally(await lists), { 200: 40 })
  },
)

t.test("a read that meets the server's own timeout is 503", POSTGRES, async (t) => {
  const url = await migratedDatabase()
  const api = await serviceFor(t, { DATABASE_URL: urlWith(url, { search: 'options=-c lock_timeout=50' }) })
  const release = await holdOpen(url, 'LOCK orders')
  t.strictSame(
    (await Promise.all([api.get(1), api.get(2), api.list(), api.events()])).map(verdict),
    Array(4).fill('503 unavailable'),
  )
  t.equal(await countLockWaiters(url), 0)
  await release()
})

t.test("a read that meets the server's transaction_timeout is 503", POSTGRES, async (t) => {
  const api = await serviceFor(t)
  // Only Postgres 17 has the setting, so its error is raised by hand.
  await sql(
    api.env.DATABASE_URL,
    "CREATE OR REPLACE PROCEDURE require_order_indexes() LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '25P04'; END $$",
  )
  t.strictSame([verdict(await api.get(1)), verdict(await api.list())], Array(2).fill('503 unavailable'))
})
