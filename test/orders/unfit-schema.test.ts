// On a schema that cannot keep the guarantee, the service refuses, says why, and recovers once the schema is mended.
import { randomBytes } from 'node:crypto'
import t from 'tap'
import { outcomeOf, serviceFor } from '../support/api.ts'
import { migratedDatabase, POSTGRES } from '../support/database.ts'
import { send, verdict } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { count, countLockWaiters, holdOpen, sql, urlWith } from '../support/sql.ts'

const readiness = async (api) => (await send(`${api.url}/readyz`)).status
const DROP_CONSTRAINT = 'ALTER TABLE orders DROP CONSTRAINT orders_idempotency_key_unique'

t.test('without the unique constraint, as in the middle of a restore', POSTGRES, async (t) => {
  // With one connection, every plan is cached before the constraint goes.
  const api = await serviceFor(t, { DATABASE_POOL_SIZE: 1 })
  const url = api.env.DATABASE_URL
  const everyRoute = () =>
    Promise.all([
      api.create('old'),
      api.close('cancel', 1, 'key'),
      api.close('redact', 1, 'key'),
      api.get(1),
      api.list(),
      api.events(),
    ])
  for (let round = 0; round < 7; round++) await everyRoute()

  await sql(url, `${DROP_CONSTRAINT}; CREATE TABLE backup AS TABLE orders; TRUNCATE orders`)
  t.strictSame((await everyRoute()).map(verdict), Array(6).fill('503 unavailable'))
  t.equal(await count(url, 'orders'), 0)
  t.equal(await readiness(api), 503)
  await until(() => api.output.includes('orders_idempotency_key_unique'), 'the cause in the log')
  await t.rejects(serviceFor(t, api.env), /orders_idempotency_key_unique/)

  await sql(
    url,
    `INSERT INTO orders OVERRIDING SYSTEM VALUE TABLE backup;
     ALTER TABLE orders ADD CONSTRAINT orders_idempotency_key_unique UNIQUE (tenant, idempotency_key)`,
  )
  t.equal(outcomeOf(await api.create('old')), '200 replay')
  t.equal(await readiness(api), 200)
})

t.test('when the constraint goes while a request waits for the table', POSTGRES, async (t) => {
  const api = await serviceFor(t, { DATABASE_POOL_SIZE: 1 })
  for (let round = 0; round < 7; round++) await api.get(1)
  const commit = await holdOpen(api.env.DATABASE_URL, DROP_CONSTRAINT)
  const waiting = api.get(1)
  await until(() => countLockWaiters(api.env.DATABASE_URL), 'the request to wait')
  await commit()
  t.equal(verdict(await waiting), '503 unavailable')
})

t.test("with a sequence that is behind, for a role that has only the table's grants", POSTGRES, async (t) => {
  const url = await migratedDatabase()
  const role = `service_${randomBytes(4).toString('hex')}`
  await sql(
    url,
    `CREATE ROLE ${role} LOGIN PASSWORD '${role}';
     GRANT SELECT, INSERT, UPDATE ON orders TO ${role}; GRANT SELECT ON idempotent_orders_migrations TO ${role}`,
  )
  t.teardown(() => sql(url, `DROP OWNED BY ${role}; DROP ROLE ${role}`))
  const api = await serviceFor(t, { DATABASE_URL: urlWith(url, { username: role, password: role }), MIGRATE: 'false' })
  await api.create('first')
  for (const verb of ['cancel', 'redact']) t.equal(outcomeOf(await api.close(verb, 1, 'key')), '200 first')
  const cursor = (await api.events()).body.next_cursor

  // Past every id, but not past the redaction.
  for (const restart of ['RESTART', 'RESTART 3']) {
    await sql(url, `ALTER TABLE orders ALTER id ${restart}`)
    t.equal(verdict(await api.create('second')), '503 unavailable')
    t.equal(verdict(await api.events({ cursor })), '503 unavailable')
    t.equal(await readiness(api), 503)
  }
  t.equal((await api.get(1)).status, 200)
  await t.rejects(serviceFor(t, api.env), /run SELECT setval/)

  const [mend] = await until(() => /SELECT setval\(.*?\)/.exec(api.output), 'the advice in the log')
  await sql(url, mend)
  t.equal((await api.create('second')).body.id, 4)
  t.equal((await api.events({ cursor })).body.data.length, 1)
})
