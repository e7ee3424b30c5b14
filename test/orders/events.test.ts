import t from 'tap'
import { metric } from '../service/observe.ts'
import { allData, CART, faultsOf, ordersApi, serviceFor } from '../support/api.ts'
import { migratedDatabase, POSTGRES } from '../support/database.ts'
import { inParallel, timed, verdict } from '../support/http.ts'
import { startPgBouncer } from '../support/pgbouncer.ts'
import { needs, until } from '../support/programs.ts'
import { asTenant, SECRET } from '../support/service.ts'
import { holdKey, holdOpen, sql } from '../support/sql.ts'

const named = (events) => events.map(({ type, order }) => `${type} ${order.idempotency_key}`)

t.test('the feed has each change once, in order, with the order as it is now', async (t) => {
  const api = await serviceFor(t)
  const empty = (await api.events()).body
  t.strictSame(empty, { data: [], next_cursor: empty.next_cursor, has_more: false })

  const [a, b] = [(await api.create('a', CART)).body.id, (await api.create('b')).body.id]
  // The second round has only replays and refusals.
  for (let round = 0; round < 2; round++) {
    await api.create('a', CART)
    await api.create('refused', {})
    await api.close('cancel', b, 'key')
    await api.close('complete', a, 'key')
    await api.close('cancel', a, 'key')
    await api.close('redact', a, 'key')
  }
  await api.create('c')

  const { data, next_cursor, has_more } = (await api.events({ cursor: empty.next_cursor })).body
  t.strictSame(named(data), [
    'order.created a',
    'order.created b',
    'order.cancelled b',
    'order.completed a',
    'order.redacted a',
    'order.created c',
  ])
  t.equal(has_more, false)
  const now = (await api.get(a)).body
  t.strictSame(
    data.filter(({ order }) => order.id === a).map(({ created_at, order }) => ({ created_at, order })),
    [now.created_at, now.closed_at, now.redacted_at].map((created_at) => ({ created_at, order: now })),
  )

  for (const limit of [1, 2, 6]) t.strictSame(await allData(api.events, { limit, cursor: '' }), data)
  t.equal((await api.events({ limit: 6 })).body.has_more, false)
  t.strictSame((await api.events({ cursor: data[2].id })).body.data, data.slice(3), "an event's id is a cursor")
  t.strictSame((await api.events({ cursor: next_cursor })).body, { data: [], next_cursor, has_more: false })

  const cursorOf = (text) => Buffer.from(text).toString('base64url')
  for (const cursor of ['x', `${next_cursor}=`, cursorOf('after:1'), cursorOf('event:-1'), cursorOf('event:1000')]) {
    t.strictSame(faultsOf(await api.events({ cursor })), ['cursor invalid'], cursor)
  }
  t.strictSame(faultsOf(await api.events({ limit: 1001, type: 'x' })), ['type unknown', 'limit too-large'])
})

t.test("another tenant's cursor shows nothing of that tenant", POSTGRES, async (t) => {
  const { url } = await serviceFor(t, { GATEWAY_SECRET: SECRET })
  const [ours, theirs] = ['ours', 'theirs'].map((tenant) => ordersApi(url, asTenant(tenant)))
  const { id } = (await theirs.create('theirs')).body
  const cursor = (await theirs.events()).body.next_cursor
  await theirs.close('cancel', id, 'key')
  await ours.create('ours')
  t.strictSame(named((await ours.events({ cursor })).body.data), ['order.created ours'])
  t.equal(verdict(await ours.close('redact', id, 'key')), '404 not-found')
})

for (const pooled of [false, true]) {
  const options = { skip: POSTGRES.skip || (pooled && needs('pgbouncer').skip) }

  t.test(
    `an open write delays later events and loses none${pooled ? ', through PgBouncer when serializable' : ''}`,
    options,
    async (t) => {
      const url = await migratedDatabase()
      const bouncer = pooled && (await startPgBouncer(url))
      if (bouncer) {
        t.teardown(bouncer.stop)
        await sql(
          url,
          `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET default_transaction_isolation = serializable`,
        )
      }
      const api = await serviceFor(t, { DATABASE_URL: bouncer ? bouncer.url : url, DATABASE_POOL_SIZE: 2 })
      const release = await holdKey(url, 'default', 'early')
      const { id } = (await api.create('late')).body

      // A reader waits for only a second, which a busy machine can miss. If it held the one read connection, the other
      // read would come second in every round.
      let rounds = 0
      async function readBesideReader() {
        rounds++
        let hasEnded = false
        const waiting = timed(api.events()).finally(() => (hasEnded = true))
        await until(async () => hasEnded || (await metric(api, 'open_requests')), 'the reader to arrive')
        const cameFirst = (await api.get(id)).status === 200 && !hasEnded
        return waiting.then((page) => cameFirst && page.seconds < 2 && page)
      }
      await api.get(id)
      const held = await until(readBesideReader, 'a read to overtake a reader that is answered within 2 s', 10_000)
      t.strictSame(held.body, { data: [], next_cursor: held.body.next_cursor, has_more: true })
      t.equal(await metric(api, 'held_event_pages_total'), rounds)

      const resumed = api.events({ cursor: held.body.next_cursor })
      await release('COMMIT')
      t.strictSame(named((await resumed).body.data), ['order.created early', 'order.created late'])
    },
  )
}

t.test('a page of large orders unpacks only those that it shows', POSTGRES, async (t) => {
  const url = await migratedDatabase()
  // Unpacking them all would spill to a temporary file.
  await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET temp_file_limit = 0`)
  const api = await serviceFor(t, { DATABASE_URL: url })
  const large = {
    lines: Array.from({ length: 2000 }, (_, index) => ({
      item: `${index}`.padEnd(100, 'x'),
      quantity: 1 + index,
      price: 1,
    })),
  }
  await inParallel(40, 2, (index) => api.create(`large ${index}`, large))
  const { status, body } = await api.events()
  t.strictSame({ status, events: body.data?.length, more: body.has_more }, { status: 200, events: 4, more: true })
})

t.test('what commits while a reader waits is left for its next page', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  const url = api.env.DATABASE_URL
  const releaseFirst = await holdKey(url, 'default', 'first')
  await api.create('second')
  const reading = api.events()
  const hasLookedAgain =
    "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SET%virtualtransaction IN%'"
  await until(async () => (await sql(url, hasLookedAgain)).length, 'the reader to wait')
  const releaseThird = await holdKey(url, 'default', 'third')
  await api.create('fourth')
  await releaseFirst('COMMIT')
  const { data, next_cursor } = (await reading).body
  await releaseThird('COMMIT')
  t.strictSame(
    named([...data, ...(await allData(api.events, { cursor: next_cursor }))]),
    ['first', 'second', 'third', 'fourth'].map((key) => `order.created ${key}`),
  )
})

t.test('a transaction that draws no position delays nothing', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await api.create('first')
  const releases = [
    await holdOpen(api.env.DATABASE_URL, 'CREATE TABLE other (id serial); INSERT INTO other DEFAULT VALUES'),
    await holdOpen(api.env.DATABASE_URL, 'SELECT * FROM orders, pg_sequences'),
    await holdOpen(api.env.DATABASE_URL, 'UPDATE orders SET currency = NULL'),
    await holdKey(await migratedDatabase(), 'default', 'in another database'),
  ]
  await api.create('second')
  t.strictSame(named((await api.events()).body.data), ['order.created first', 'order.created second'])
  for (const release of releases) await release('ROLLBACK')
})

t.test('a sequence with a cache is refused, since its positions are out of order', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await sql(api.env.DATABASE_URL, 'ALTER SEQUENCE orders_id_seq CACHE 20')
  t.equal(verdict(await api.events()), '503 unavailable')
  await until(() => api.output.includes('CACHE 1'), 'the cause in the log')
})

t.test('a reader misses nothing while two replicas write', POSTGRES, async (t) => {
  const first = await serviceFor(t)
  const replicas = [first, await serviceFor(t, first.env)]
  // Some writes linger after they have drawn their positions, so that later ones overtake them.
  await sql(
    first.env.DATABASE_URL,
    `CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.03); RETURN NULL; END $$;
     CREATE TRIGGER linger AFTER INSERT OR UPDATE ON orders FOR EACH ROW WHEN (NEW.id % 7 = 0) EXECUTE FUNCTION linger()`,
  )
  let isWriting = true
  const writing = inParallel(100, 8, async (index) => {
    const { id } = (await replicas[index % 2].create(`${index}`)).body
    for (const verb of ['complete', 'redact']) await replicas[id % 2].close(verb, id, 'key')
  }).finally(() => (isWriting = false))

  const followed = []
  for (
    let page = { next_cursor: '', has_more: true }, turn = 0, wasWriting = true;
    wasWriting || page.has_more;
    turn++
  ) {
    wasWriting = isWriting
    page = (await replicas[turn % 2].events({ cursor: page.next_cursor })).body
    followed.push(...page.data)
  }
  await writing
  t.equal(followed.length, 300)
  t.strictSame(named(followed), named(await allData(first.events)))
})
