import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { startDatabaseProxy } from '../support/database-proxy.ts'
import { emptyDatabase, POSTGRES } from '../support/database.ts'
import { inParallel, post, send, times } from '../support/http.ts'
import { run, until } from '../support/programs.ts'
import { seededRandom } from '../support/random.ts'
import { ROOT, startServer } from '../support/service.ts'
import { count, openSession, sql } from '../support/sql.ts'

const OPENING_BALANCE = 1e9

async function startWallet(t, DATABASE_URL) {
  const wallet = await startServer(['examples/wallet/server.ts'], { DATABASE_URL })
  t.teardown(() => wallet.stop('SIGKILL'))
  return wallet
}
const transfer = (wallet, key, amount, from = 'checking', to = 'savings') =>
  post(`${wallet.url}/transfers`, key, { to, amount }, { authorization: `Bearer ${from}-token` })
const balances = async (url) =>
  (await sql(url, 'SELECT balance FROM accounts ORDER BY id')).map(({ balance }) => balance - OPENING_BALANCE)

t.test('a transfer moves money and owes mail once, and a refusal does neither', POSTGRES, async (t) => {
  const url = await emptyDatabase()
  const wallet = await startWallet(t, url)
  const statuses = []
  for (const attempt of [[2e9], [5, 'checking', 'nobody'], [5, 'nobody'], [5], [5], [6]])
    statuses.push((await transfer(wallet, 'key', ...(attempt as [number]))).status)
  t.strictSame(
    [statuses, await balances(url)],
    [
      [402, 404, 401, 201, 200, 422],
      [-5, 5],
    ],
  )
  t.ok((await send(`${wallet.url}/openapi.json`)).body.paths['/transfers'].post.responses[200])

  const sendMail = () =>
    run(process.execPath, ['examples/wallet/send-mail.ts'], { cwd: ROOT, env: { DATABASE_URL: url } })
  t.strictSame([await sendMail(), await sendMail()], ['Mail 1 to savings: checking sent you 5.\n', ''])
})

t.test('killed before the commit, the retry runs; killed just after it, the retry replays', POSTGRES, async (t) => {
  const url = await emptyDatabase()
  const proxy = await startDatabaseProxy(url)
  const [before, after, survivor] = await times(3, (index) => startWallet(t, index === 1 ? proxy.url : url))
  const blocker = await openSession(url)
  const isBlocked = () => count(url, "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")

  // The last write waits, after the money has moved.
  await blocker.query('BEGIN; LOCK transfers')
  const unanswered = transfer(before, 'before', 1).catch(() => 'no answer')
  await until(isBlocked, 'the handler to block')
  await before.stop('SIGKILL')
  await blocker.query('ROLLBACK')
  t.strictSame([await unanswered, (await transfer(survivor, 'before', 1)).status], ['no answer', 201])

  // The commit waits, and its answer is then lost.
  await blocker.query('BEGIN; LOCK idempotency_keys IN SHARE MODE')
  const unacknowledged = transfer(after, 'after', 10).catch(() => 'no answer')
  await until(isBlocked, 'the commit to block')
  proxy.silent = true
  await blocker.query('ROLLBACK').then(() => blocker.end())
  await until(async () => (await count(url, 'transfers')) === 2, 'the commit')
  await after.stop('SIGKILL')
  proxy.cutAll()
  t.strictSame([await unacknowledged, (await transfer(survivor, 'after', 10)).status], ['no answer', 200])
  t.strictSame(await balances(url), [-11, 11])
})

t.test('a process that vanishes with its socket open does not keep the key', POSTGRES, async (t) => {
  const url = await emptyDatabase()
  const [frozen, survivor] = await times(2, () => startWallet(t, url))
  const blocker = await openSession(url)
  await blocker.query('BEGIN; LOCK transfers')
  transfer(frozen, 'key', 1).catch(() => {})
  await until(
    () => count(url, "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"),
    'the handler to block',
  )
  process.kill(frozen.pid, 'SIGSTOP')
  await blocker.end()
  t.strictSame([(await transfer(survivor, 'key', 1)).status, (await transfer(survivor, 'key', 1)).status], [409, 201])
  t.strictSame(await balances(url), [-1, 1])
})

t.test('10,000 transfers, sent three times each to two processes that are killed at random', POSTGRES, async (t) => {
  const url = await emptyDatabase()
  const wallets = await times(2, () => startWallet(t, url))
  const [random, killer] = [seededRandom('transfers'), seededRandom('kills')]
  const amounts = Array.from({ length: 10_000 }, (_, index) => index + 1)
  // Near each other, so that the three often overlap.
  const sends = amounts
    .flatMap((amount) => [0, 1, 2].map(() => [amount + random.below(20), amount]))
    .sort(([a], [b]) => a - b)

  let sending = true
  let kills = 0
  const killing = (async () => {
    for (; sending; kills++) {
      await sleep(200 + killer.below(1500))
      const victim = killer.below(2)
      await wallets[victim].stop('SIGKILL')
      wallets[victim] = await startWallet(t, url)
    }
  })()

  const answers = new Map(amounts.map((amount) => [amount, new Set()]))
  await inParallel(sends.length, 12, async (index) => {
    const amount = sends[index][1]
    const [from, to] = amount % 2 ? ['checking', 'savings'] : ['savings', 'checking']
    for (;;) {
      const response = await transfer(random.pick(wallets), `transfer ${amount}`, amount, from, to).catch(
        () => undefined,
      )
      if (response && ![409, 503].includes(response.status)) return answers.get(amount).add(response.text)
      await sleep(5)
    }
  })
  sending = false
  await killing

  const rows = await sql(url, 'SELECT id, sender AS from, recipient AS to, amount FROM transfers ORDER BY amount')
  t.ok(kills >= 5, `${kills} kills`)
  t.equal(rows.length, 10_000)
  t.strictSame(
    rows.filter(
      (row, index) => row.amount !== index + 1 || [...answers.get(row.amount)].join() !== JSON.stringify(row),
    ),
    [],
  )
  t.strictSame([await balances(url), await count(url, 'outbox')], [[5000, -5000], 10_000])
})
