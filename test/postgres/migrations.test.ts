import { runner } from 'node-pg-migrate'
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.js'
import { emptyDatabase, POSTGRES } from '../support/database.js'
import { times } from '../support/http.js'
import { startPgBouncer } from '../support/pgbouncer.js'
import { needs, run } from '../support/programs.js'
import { CLI, ROOT } from '../support/service.js'
import { count, sql, urlWith } from '../support/sql.js'

const migrateCommand = (DATABASE_URL) => run(process.execPath, [CLI, 'migrate'], { env: { DATABASE_URL } })

for (const pooled of [false, true]) {
  const options = { skip: POSTGRES.skip || (pooled && needs('pgbouncer').skip) }
  t.test(
    `replicas start together on an empty, serializable database${pooled ? ', through PgBouncer' : ''}`,
    options,
    async (t) => {
      const url = await emptyDatabase()
      await sql(
        url,
        `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET default_transaction_isolation = serializable`,
      )
      const bouncer = pooled && (await startPgBouncer(url))
      if (bouncer) t.teardown(bouncer.stop)
      const replicas = await times(4, () => serviceFor(t, { DATABASE_URL: bouncer ? bouncer.url : url }))
      const statuses = await times(4, async (index) => (await replicas[index].create('key')).status)
      t.strictSame(statuses.sort(), [200, 200, 200, 201])
      t.equal(await count(url, 'idempotent_orders_migrations'), 2)
    },
  )
}

t.test('with MIGRATE=false, a pending migration stops the start until migrate has run', POSTGRES, async (t) => {
  const env = { DATABASE_URL: await emptyDatabase(), MIGRATE: 'false' }
  await t.rejects(serviceFor(t, env), /MIGRATE is false, but 0001_orders is pending/)
  t.equal(await migrateCommand(env.DATABASE_URL), 'Applied 0001_orders, 0002_idempotency_keys\n')
  t.equal(await migrateCommand(env.DATABASE_URL), 'No pending migrations\n')
  t.equal((await (await serviceFor(t, env)).create('key')).status, 201)
})

t.test("the tables go in the connection's default schema", POSTGRES, async (t) => {
  const url = await emptyDatabase()
  await sql(url, 'CREATE SCHEMA shop')
  const api = await serviceFor(t, { DATABASE_URL: urlWith(url, { search: 'options=-c search_path=shop' }) })
  await api.close('cancel', (await api.create('key')).body.id, 'key')
  t.strictSame([await count(url, 'shop.orders'), await count(url, "pg_tables WHERE schemaname = 'public'")], [1, 0])
})

t.test('orders stored under the first migration open whole after the later ones', POSTGRES, async (t) => {
  const url = await emptyDatabase()
  const history = { migrationsTable: 'idempotent_orders_migrations', log: () => {} }
  await runner({ databaseUrl: url, dir: `${ROOT}migrations`, direction: 'up', count: 1, ...history })
  t.equal(await count(url, "pg_tables WHERE tablename = 'idempotency_keys'"), 0)
  await sql(
    url,
    `INSERT INTO orders (tenant, idempotency_key, item, quantity, price, currency, reference, created_at)
     VALUES ('default', 'old', 'Widget', 3, 0.1, 'EUR', 'cart 1', '2027-01-02 18:04:47.157+01')`,
  )

  const api = await serviceFor(t, { DATABASE_URL: url })
  const { status, text } = await api.create(
    'old',
    { ...WIDGET, currency: 'EUR', reference: 'cart 1' },
    { prefer: 'handling=strict' },
  )
  t.equal(status, 200)
  t.equal(
    text,
    '{"id":1,"idempotency_key":"old","item":"Widget","quantity":3,"price":0.1,"total_price":0.3,"status":"pending",' +
      '"created_at":"2027-01-02T17:04:47.157Z","currency":"EUR","reference":"cart 1"}',
  )
  t.equal((await api.close('complete', 1, 'old')).body.status, 'completed')
})
