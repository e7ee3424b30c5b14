import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { post, tally, times } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { openSession } from '../support/sql.ts'
import { pay, startProvider } from './payments.ts'

t.test('the payments example', POSTGRES, async (t) => {
  const { url, startShop, charges, rows } = await startProvider(t, 50)
  const [shop, doomed] = await times(2, startShop)
  const ofAmount = async (list, wanted) => (await list()).filter(({ amount }) => amount === wanted)
  const made = async (amount) => ({
    charges: (await ofAmount(charges, amount)).length,
    rows: (await ofAmount(rows, amount)).length,
  })

  await t.test("a key pays once on two servers, and another customer's is another payment", async (t) => {
    const responses = await times(6, (index) => pay(index % 2 ? shop : doomed, 'key', 1))
    t.strictSame(tally(responses), { 200: 5, 201: 1 })
    t.strictSame(await made(1), { charges: 1, rows: 1 })
    t.equal((await pay(shop, 'key', 1, { customer: 'other' })).status, 201)
    t.equal((await pay(shop, 'key', 1, { customer: 'unknown' })).status, 401)
    t.strictSame(await made(1), { charges: 2, rows: 2 })
  })

  await t.test('a decline is stored and replayed', async (t) => {
    const [first, retry] = [await pay(shop, 'no', 2, { card: 'empty' }), await pay(shop, 'no', 2, { card: 'empty' })]
    t.strictSame([first.status, retry.status, retry.headers['idempotent-replayed']], [402, 402, 'true'])
    t.strictSame(await ofAmount(rows, 2), [retry.body])
  })

  await t.test('killed between the charge and the commit, the retry records that charge', async (t) => {
    const blocker = await openSession(url)
    await blocker.query('BEGIN; LOCK payments IN SHARE MODE')
    const lost = t.rejects(pay(doomed, 'killed', 3))
    await until(async () => (await made(3)).charges > 0, 'the charge')
    await doomed.stop('SIGKILL')
    await Promise.all([lost, blocker.end()])
    t.equal((await pay(shop, 'killed', 3)).status, 201)
    t.strictSame(await made(3), { charges: 1, rows: 1 })
  })

  await t.test('a refund counts once for each event', async (t) => {
    const { charge } = (await pay(shop, 'refunded', 100)).body
    const deliver = (id, event = {}, token = 'provider-token') =>
      post(
        `${shop.url}/webhooks/refunds`,
        undefined,
        { id, charge, amount: 10, ...event },
        { authorization: `Bearer ${token}` },
      )
    t.equal((await deliver('event 0', {}, 'demo-token')).status, 401)
    t.equal((await deliver('event 0', { charge: 'unknown' })).status, 404)
    t.strictSame(tally(await times(6, (index) => deliver(`event ${index % 2}`))), { 204: 6 })
    t.equal((await ofAmount(rows, 100))[0].refunded, 20)
  })
})
