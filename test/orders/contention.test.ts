import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.js'
import { POSTGRES } from '../support/database.js'
import { send, tally, timed, times, verdict } from '../support/http.js'
import { count, holdKey, sql } from '../support/sql.js'

t.test('50 requests with one key, across two processes', POSTGRES, async (t) => {
  const first = await serviceFor(t)
  const replicas = [first, await serviceFor(t, first.env)]
  for (let round = 0; round < 10; round++) {
    t.same(tally(await times(50, (index) => replicas[index % 2].create(`key ${round}`))), { 200: 49, 201: 1 })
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
    t.has(await waiting, { status, body: { item } }, `a retry waits for its ${ending}`)
  }

  const releases = await times(5, (index) => holdKey(url, 'default', `held ${index}`))
  const held = times(20, (index) => timed(api.create(`held ${index % 5}`)))
  const others = await times(100, (index) => timed(api.create(`other ${index}`)))
  t.same(tally(others), { 201: 100 })
  t.ok(
    others.every(({ seconds }) => seconds < 2),
    'other keys go on',
  )
  for (const response of await held) {
    t.same([verdict(response), response.headers['retry-after']], ['409 conflict', '1'])
    t.ok(response.seconds > 4.9 && response.seconds < 7.5)
  }
  t.match((await send(`${api.url}/metrics`)).text, 'outcome="conflict"} 20')
  for (const release of releases) await release('ROLLBACK')
  t.equal((await api.create('held 0')).status, 201)
})

t.test('a row that Postgres refuses fails alone', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await sql(api.env.DATABASE_URL, "ALTER TABLE orders ADD CONSTRAINT house_rule CHECK (item <> 'Forbidden')")
  const responses = await times(100, (index) =>
    api.create(`key ${index}`, { ...WIDGET, item: index === 50 ? 'Forbidden' : 'Fine' }),
  )
  t.same(tally(responses), { 201: 99, 500: 1 })
  t.equal(verdict(responses[50]), '500 internal-error')
  t.notMatch(responses[50].text, /house_rule|INSERT|\.js/, 'and its answer shows no SQL or stack')
  t.equal((await api.create('key 50')).status, 201, 'and its key stays free')
})

t.test('a 23505 on another constraint is not taken for a replay', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await sql(api.env.DATABASE_URL, 'ALTER TABLE orders ADD UNIQUE (item)')
  t.same([(await api.create('one')).status, (await api.create('two')).status], [201, 500])
})
