import { readFileSync } from 'node:fs'
import { runner } from 'node-pg-migrate'
import t from 'tap'
import { outcomeOf, serviceFor, WIDGET } from '../support/api.ts'
import { emptyDatabase, POSTGRES } from '../support/database.ts'
import { times, verdict } from '../support/http.ts'
import { startPgBouncer } from '../support/pgbouncer.ts'
import { needs, run } from '../support/programs.ts'
import { CLI, ROOT } from '../support/service.ts'
import { count, sql, urlWith } from '../support/sql.ts'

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
      t.equal(await count(url, 'idempotent_orders_migrations'), 3)
    },
  )
}

t.test('with MIGRATE=false, a pending migration stops the start until migrate has run', POSTGRES, async (t) => {
  const env = { DATABASE_URL: await emptyDatabase(), MIGRATE: 'false' }
  await t.rejects(serviceFor(t, env), /MIGRATE is false, but 0001_orders is pending/)
  t.equal(await migrateCommand(env.DATABASE_URL), 'Applied 0001_orders, 0002_idempotency_keys, 0003_whole_orders\n')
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

async function releasedDatabase() {
  const url = await emptyDatabase()
  const history = { migrationsTable: 'idempotent_orders_migrations', log: () => {} }
  await runner({ databaseUrl: url, dir: `${ROOT}migrations`, direction: 'up', count: 2, ...history })
  return url
}

t.test('a view in the way of a migration is named', POSTGRES, async (t) => {
  for (const column of ['reference', 'price']) {
    const url = await releasedDatabase()
    await sql(url, `CREATE VIEW finance AS SELECT ${column} FROM orders`)
    await t.rejects(migrateCommand(url), /view finance depends on column/)
  }
})

t.test('what 0.1 stored opens whole', POSTGRES, async (t) => {
  const url = await releasedDatabase()
  await sql(url, readFileSync(new URL('stored-by-0.1.sql', import.meta.url), 'utf8'))
  const firstAnswers = await sql(
    url,
    'SELECT operation, idempotency_key, body FROM idempotency_keys WHERE status = 200',
  )
  const api = await serviceFor(t, { DATABASE_URL: url })
  const mug = { item: 'Jane\'s "mug" \\ \n\u0001 é😀/', quantity: 1e9, price: 0.0001, reference: 'jane@example.com' }

  t.test('its creates replay', async (t) => {
    const replay = await api.create('order 1', { ...WIDGET, currency: 'EUR', reference: 'cart 1' })
    t.equal(outcomeOf(replay), '200 replay')
    t.strictSame(replay.body, {
      id: 1,
      idempotency_key: 'order 1',
      ...WIDGET,
      lines: [{ ...WIDGET, total_price: 0.3 }],
      total_price: 0.3,
      status: 'pending',
      created_at: '2027-01-04T19:00:53.815Z',
      currency: 'EUR',
      reference: 'cart 1',
    })
    t.equal(outcomeOf(await api.create('order 2', mug)), '200 replay')
    t.equal(outcomeOf(await api.create('order 3', { item: 'Free', quantity: 1, price: 0 })), '200 replay')
    t.equal(
      outcomeOf(await api.create('order 4', { item: 'Yacht', quantity: 1, price: 99_999_999_999.9999 })),
      '200 replay',
    )
  })

  t.test('its closes replay, unless their keys were pruned', async (t) => {
    t.equal(firstAnswers.length, 2)
    for (const { operation, idempotency_key, body } of firstAnswers) {
      const first = JSON.parse(body)
      const replay = await api.close(operation.replace('Order', ''), first.id, idempotency_key)
      t.equal(outcomeOf(replay), '200 replay')
      t.strictSame(replay.body, { ...first, lines: replay.body.lines })
    }
    t.equal(verdict(await api.close('complete', 3, 'close 3')), '409 order-closed')
  })

  t.test('its list cursors go on, and the feed has its creates and closes', async (t) => {
    t.strictSame(
      (await api.list({ cursor: 'YWZ0ZXI6Mg' })).body.data.map(({ id }) => id),
      [3, 4],
    )
    await api.close('cancel', 4, 'new')
    t.strictSame(
      (await api.events()).body.data.map(({ type, order }) => `${type} ${order.id}`),
      [
        ...[1, 2, 3, 4].map((id) => `order.created ${id}`),
        'order.cancelled 2',
        'order.completed 1',
        'order.completed 3',
        'order.cancelled 4',
      ],
    )
  })

  t.test("a redaction leaves no copy, and an application's keys stay", async (t) => {
    t.equal(outcomeOf(await api.close('redact', 2, 'erase')), '200 first')
    t.strictSame(await sql(url, 'SELECT idempotency_key FROM idempotency_keys'), [
      { idempotency_key: "the application's" },
    ])
    t.equal(await count(url, "orders WHERE orders::text ILIKE '%jane%'"), 0)
    t.equal(outcomeOf(await api.create('order 2', mug)), '200 replay')
  })

  t.test('the routines that a replica of 0.1 calls are gone', async (t) => {
    for (const call of [
      "CALL create_orders('[]', '100', NULL)",
      "CALL close_order('default', 4, 'completed', NULL, NULL)",
    ]) {
      await t.rejects(sql(url, call), { code: '42883' })
    }
  })
})
