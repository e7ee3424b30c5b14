import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { startDatabaseProxy } from '../support/database-proxy.ts'
import { anyDatabase, POSTGRES } from '../support/database.ts'
import { inParallel, send, tally, timed, times, verdict } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { count, holdKey, holdOpen, openSession, sql, urlWith } from '../support/sql.ts'

/** A write that had waited for the held one would end at much the same moment, so it must be a second ahead. */
const endedWellBefore = (held, other) => other.seconds < held.seconds - 1

t.test('50 requests with one key, across two processes', POSTGRES, async (t) => {
  const first = await serviceFor(t)
  const replicas = [first, await serviceFor(t, first.env)]
  for (let round = 0; round < 10; round++) {
    t.strictSame(tally(await times(50, (index) => replicas[index % 2].create(`key ${round}`))), { 200: 49, 201: 1 })
  }
  t.equal(await count(first.env.DATABASE_URL, 'orders'), 10)
})

t.test('when another transaction holds a key', POSTGRES, async (t) => {
  const api = await serviceFor(t, { DATABASE_POOL_SIZE: 2 })
  const url = api.env.DATABASE_URL

  for (const [ending, status, item] of [
    ['COMMIT', 200, 'Held'],
    ['ROLLBACK', 201, 'Widget'],
  ]) {
    const release = await holdKey(url, 'default', ending)
    const waiting = api.create(ending)
    await sleep(400)
    await release(ending)
    t.hasStrict(await waiting, { status, body: { item } }, `a retry waits for its ${ending}`)
  }

  const releases = await times(5, (index) => holdKey(url, 'default', `held ${index}`))
  const held = times(20, (index) => timed(api.create(`held ${index % 5}`)))
  const others = await times(100, (index) => timed(api.create(`other ${index}`)))
  t.strictSame(tally(others), { 201: 100 })
  for (const response of await held) {
    t.strictSame([verdict(response), response.headers['retry-after']], ['409 conflict', '1'])
    t.ok(response.seconds > 4.9 && response.seconds < 7.5)
    t.ok(
      others.every((other) => endedWellBefore(response, other)),
      'other keys go on',
    )
  }
  t.match((await send(`${api.url}/metrics`)).text, 'outcome="conflict"} 20')
  for (const release of releases) await release('ROLLBACK')
  t.equal((await api.create('held 0')).status, 201)
})

t.test('under a serializable default, writes soon stop failing each other', POSTGRES, async (t) => {
  const url = (await anyDatabase()).DATABASE_URL
  const api = await serviceFor(t, {
    DATABASE_URL: urlWith(url, { search: 'options=-c default_transaction_isolation=serializable' }),
  })
  await inParallel(1000, 64, (index) => api.create(`key ${index}`))
  // Each insert that is rolled back leaves a gap in the ids.
  const [{ stored, gaps }] = await sql(
    url,
    'SELECT count(*)::int AS stored, (max(id) - count(*))::int AS gaps FROM orders',
  )
  t.equal(stored, 1000)
  t.ok(gaps < 200, `${gaps} inserts were rolled back`)
})

t.test('a row that Postgres refuses fails alone', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await sql(api.env.DATABASE_URL, "ALTER TABLE orders ADD CONSTRAINT house_rule CHECK (lines NOT LIKE '%Forbidden%')")
  const responses = await times(100, (index) =>
    api.create(`key ${index}`, { ...WIDGET, item: index === 50 ? 'Forbidden' : 'Fine' }),
  )
  t.strictSame(tally(responses), { 201: 99, 500: 1 })
  t.equal(verdict(responses[50]), '500 internal-error')
  t.notMatch(responses[50].text, /house_rule|INSERT|\.js/, 'and its answer shows no SQL or stack')
  t.equal((await api.create('key 50')).status, 201, 'and its key stays free')
})

t.test('a 23505 on another constraint is not taken for a replay', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await sql(api.env.DATABASE_URL, 'ALTER TABLE orders ADD UNIQUE (lines)')
  t.strictSame([(await api.create('one')).status, (await api.create('two')).status], [201, 500])
})

t.test('a locked order holds up only those who close it', POSTGRES, async (t) => {
  const api = await serviceFor(t, { DATABASE_POOL_SIZE: 2 })
  await api.create('locked')
  const operator = await openSession(api.env.DATABASE_URL)
  await operator.query('BEGIN; SELECT FROM orders FOR UPDATE')
  const closings = times(12, (index) => api.close('cancel', 1, `key ${index}`))
  await sleep(300)
  t.strictSame([(await api.create('other')).status, (await send(`${api.url}/readyz`)).status], [201, 200])
  await operator.end()
  t.strictSame(tally(await closings), { 200: 1, 409: 11 })
})

t.test('writes on dead connections hold up no others', POSTGRES, async (t) => {
  const proxy = await startDatabaseProxy((await anyDatabase()).DATABASE_URL)
  const api = await serviceFor(t, { DATABASE_URL: proxy.url })
  await times(11, (index) => api.create(`order ${index}`))

  for (const write of [(index) => api.create(`key ${index}`), (index) => api.close('cancel', index + 1, 'key')]) {
    Object.assign(proxy, { silent: true, silenced: 0 })
    // Enough to take every place in flight.
    const stuck = []
    while (stuck.length < 4) {
      stuck.push(write(10 + stuck.length))
      await until(() => proxy.silenced >= stuck.length, 'the write to be sent', 3000)
    }
    proxy.silent = false
    let stuckHaveEnded = false
    void Promise.race(stuck).then(() => (stuckHaveEnded = true))
    const others = await times(10, write)
    t.strictSame(
      { failed: others.filter(({ status }) => status >= 300), stuckHaveEnded },
      { failed: [], stuckHaveEnded: false },
    )
    proxy.cutAll()
    t.strictSame(tally(await Promise.all(stuck)), { 503: 4 })
    await until(async () => (await send(`${api.url}/metrics`)).text.includes('pool_connections 0'), 'an empty pool')
    await send(`${api.url}/readyz`)
  }
})

t.test('when another transaction holds an order, its close alone waits', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await times(20, (index) => api.create(`order ${index}`))
  const release = await holdOpen(api.env.DATABASE_URL, 'SELECT FROM orders WHERE id = 1 FOR UPDATE')

  const [held, ...others] = await times(20, (index) => timed(api.close('cancel', index + 1, 'key')))
  t.strictSame(
    others.filter((other) => other.status !== 200 || !endedWellBefore(held, other)),
    [],
  )
  t.equal(verdict(held), '409 conflict')
  t.ok(held.seconds > 4.9)
  await release()
})
