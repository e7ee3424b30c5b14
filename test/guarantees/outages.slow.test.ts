import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { metric } from '../service/observe.ts'
import { serviceFor, WIDGET } from '../support/api.ts'
import { startDatabaseProxy } from '../support/database-proxy.ts'
import { migratedDatabase, POSTGRES } from '../support/database.ts'
import { post, send, timed, times, verdict } from '../support/http.ts'
import { freePort, until } from '../support/programs.ts'
import { count, holdKey, sql, urlWith } from '../support/sql.ts'

async function behindProxy(t) {
  const url = await migratedDatabase()
  const proxy = await startDatabaseProxy(url)
  t.teardown(proxy.cutAll)
  const api = await serviceFor(t, { DATABASE_URL: proxy.url })
  await api.create('first')
  return { url, proxy, api }
}

const health = (api) => times(2, async (index) => (await send(api.url + ['/healthz', '/readyz'][index])).status)

async function everyRouteIsUnavailable(t, api) {
  const calls = [
    () => api.create('new'),
    () => api.create('first', '{'),
    () => api.get(1),
    () => api.list(),
    () => api.close('cancel', 1, 'key'),
    () => sleep(3000).then(() => timed(api.create('later'))),
  ]
  const responses = await times(calls.length, (index) => (index < 5 ? timed(calls[index]()) : calls[index]()))
  for (const response of responses) {
    t.strictSame(
      [verdict(response), response.headers['retry-after'], response.seconds < 10],
      ['503 unavailable', '1', true],
    )
  }
  t.strictSame(await health(api), [200, 503])
}

t.test('a database that is down gives 503, and the keys work afterwards', POSTGRES, async (t) => {
  const { url, proxy, api } = await behindProxy(t)
  proxy.target = urlWith(url, { hostname: '127.0.0.1', port: await freePort() })
  proxy.cutAll()
  await everyRouteIsUnavailable(t, api)
  proxy.target = url
  t.strictSame([(await api.create('new')).status, await health(api)], [201, [200, 200]])
})

t.test('a silent database gives 503 within 10 s, and does not hold up a stop', POSTGRES, async (t) => {
  const { proxy, api } = await behindProxy(t)
  proxy.silent = true
  await everyRouteIsUnavailable(t, api)
  proxy.silent = false
  await until(async () => (await api.create('new')).status === 201, 'recovery')

  await times(5, () => api.list())
  proxy.silent = true
  const inFlight = api.create('in flight')
  await until(() => metric(api, 'open_requests'), 'the request to arrive')
  const start = performance.now()
  t.strictSame([await api.stop('SIGTERM'), (await inFlight).status, performance.now() - start < 15_000], [0, 503, true])
})

t.test('a read-only database refuses writes with 503, and still serves reads', POSTGRES, async (t) => {
  const { url, proxy, api } = await behindProxy(t)
  await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET default_transaction_read_only = on`)
  proxy.cutAll()
  await until(async () => (await metric(api, 'pool_connections')) === 0, 'an empty pool')
  t.strictSame(
    [(await api.create('new')).status, (await api.close('cancel', 1, 'key')).status, (await api.get(1)).status],
    [503, 503, 200],
  )
})

t.test('when the answer to a commit is cut, the 503 is followed by a replay', POSTGRES, async (t) => {
  const { proxy, api } = await behindProxy(t)
  for (const write of [() => api.create('cut'), () => api.close('cancel', 1, 'cut')]) {
    proxy.commitsToCut = 1
    t.equal(verdict(await write()), '503 unavailable')
    t.hasStrict(await write(), { status: 200, headers: { 'idempotent-replayed': 'true' } })
  }
})

t.test('a client that times out on a stalled create, and retries, makes one order', POSTGRES, async (t) => {
  const { url, api } = await behindProxy(t)
  const release = await holdKey(url, 'default', 'stalled')
  const lastId = async () => (await sql(url, 'SELECT last_value FROM orders_id_seq'))[0].last_value
  const heldId = await lastId()
  const leaving = new AbortController()
  const first = post(`${api.url}/orders`, 'stalled', WIDGET, {}, { signal: leaving.signal })
  // An insert draws its id before it meets the held key.
  await until(async () => (await lastId()) !== heldId, 'the create to stall')
  leaving.abort()
  await t.rejects(first)
  const retry = api.create('stalled')
  await release('ROLLBACK')
  t.strictSame([(await retry).status, await count(url, "orders WHERE idempotency_key = 'stalled'")], [200, 1])
})
