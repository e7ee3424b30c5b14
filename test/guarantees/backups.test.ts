// Follows docs/backups.md, by running the page's own commands under two running replicas.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { startCluster } from '../support/cluster.ts'
import { post, send, times } from '../support/http.ts'
import { needs, run, scratchFolder, until } from '../support/programs.ts'
import { ROOT, startService } from '../support/service.ts'
import { count, sql, urlWith } from '../support/sql.ts'

const PAGE = readFileSync(`${ROOT}docs/backups.md`, 'utf8')
const CART = { lines: [{ item: 'Lamp', quantity: 2, price: 9.5 }], customer: 'Ann' }

function commandsUnder(heading) {
  const section = PAGE.split(/^## /m).find((text) => text.startsWith(`${heading}\n`))
  return [...section.matchAll(/^```sh\n([^]*?)^```/gm)].map(([, commands]) => commands)
}

t.test("the manual's restore works under running replicas", needs('postgres', 'psql', 'pg_dump'), async (t) => {
  const cluster = await startCluster()
  t.teardown(cluster.crash)
  await sql(cluster.url, 'CREATE ROLE orders LOGIN')
  await sql(cluster.url, 'CREATE DATABASE orders OWNER orders')
  const DATABASE_URL = urlWith(cluster.url, { username: 'orders', pathname: 'orders' })
  const replicas = await times(2, () => startService({ DATABASE_URL }))
  for (const replica of replicas) t.teardown(() => replica.stop('SIGKILL'))

  const shell = { cwd: scratchFolder(), env: { PGHOST: '127.0.0.1', PGPORT: String(cluster.port), PGUSER: 'postgres' } }
  const execute = (...commands) => run('bash', ['-ec', commands.join('')], shell)
  const follow = (heading) => execute(...commandsUnder(heading))
  const create = (key, { url } = replicas[0]) => post(`${url}/orders`, key, CART)
  const change = (order, verb) => post(`${replicas[0].url}/orders/${order.body.id}/${verb}`, verb)
  const eventsAfter = async (cursor = '') => (await send(`${replicas[0].url}/events?cursor=${cursor}`)).body

  const [kept, erased] = [await create('kept'), await create('erased')]
  const closed = await change(erased, 'complete')
  // The highest position in the dump is not an id.
  await change(erased, 'redact')
  const beforeDump = await eventsAfter()
  await follow('Back up')
  const lost = await create('lost')
  await change(kept, 'cancel')
  const afterDump = await eventsAfter()

  let isRestoring = true
  const answers = new Set()
  const retries = replicas.map(async (replica) => {
    for (; isRestoring; await sleep(5)) {
      const { status, text } = await create('kept', replica)
      if (status !== 503) answers.add(`${status} ${text}`)
    }
  })
  await follow('Restore').finally(() => (isRestoring = false))
  await Promise.all(retries)
  for (const { url } of replicas) await until(async () => (await send(`${url}/readyz`)).status === 200, 'readiness')

  t.strictSame([...answers], [`200 ${kept.text}`], 'meanwhile, an old key got only its replay or a 503')
  t.equal(await count(DATABASE_URL, 'orders'), 2)
  t.equal((await create('kept', replicas[1])).text, kept.text)
  t.hasStrict((await change(erased, 'complete')).body, { closed_at: closed.body.closed_at, customer: undefined })
  t.strictSame((await eventsAfter()).data, beforeDump.data, 'the feed is as it was at the dump')

  const anew = await times(2, (index) => create('lost', replicas[index]))
  t.strictSame(anew.map(({ status }) => status).sort(), [200, 201], 'a lost order is made anew, once')
  const { id } = anew[0].body
  t.ok(id > lost.body.id, 'with an id that was never issued')
  for (const { next_cursor } of [beforeDump, afterDump]) {
    const events = (await eventsAfter(next_cursor)).data.map(({ type, order }) => ({ type, id: order.id }))
    t.strictSame(events, [{ type: 'order.created', id }], 'a saved cursor gives the new event')
  }

  async function keysServed() {
    const list = () => send(`${replicas[0].url}/orders`)
    return (await until(async () => (await list()).body.data, 'the list', 15_000)).map((order) => order.idempotency_key)
  }
  const [, moveSequence, putInPlace] = commandsUnder('Restore')
  t.match(await execute(putInPlace), 'ROLLBACK', 'the last step fails when it is repeated alone')
  t.strictSame(await keysServed(), ['kept', 'erased', 'lost'], 'and the service goes on')

  const issued = [kept.body.id, erased.body.id, lost.body.id, id]
  async function createWithNewId(key) {
    const { body } = await until(async () => {
      const response = await create(key)
      return response.status < 300 && response
    }, 'a create')
    t.ok(body.id > Math.max(...issued), `the id of "${key}" is past every one that was issued`)
    issued.push(body.id)
  }
  async function restore(dump) {
    // A replaced database is named after the second.
    await sleep(1000)
    await execute(`cp ${dump} orders.dump\n`, ...commandsUnder('Restore'))
  }
  await execute('mv orders.dump older.dump\n', ...commandsUnder('Back up'), 'mv orders.dump newer.dump')

  await restore('newer.dump')
  t.strictSame(await keysServed(), ['kept', 'erased', 'lost'], 'a second restore works')
  await createWithNewId('after the newer')
  await restore('older.dump')
  t.strictSame(await keysServed(), ['kept', 'erased'], 'and so does one of an older dump')
  await createWithNewId('after the older')

  await sleep(1000)
  const [{ replaced }] = await sql(
    cluster.url,
    "SELECT max(datname) AS replaced FROM pg_database WHERE datname ~ 'replaced'",
  )
  const undo = commandsUnder('Undo a restore')[0].replace(/orders_replaced_\w+/, replaced)
  await execute(undo, moveSequence, putInPlace)
  t.strictSame(await keysServed(), ['kept', 'erased', 'lost', 'after the newer'], 'which can be undone')
  await createWithNewId('after the undo')
})
