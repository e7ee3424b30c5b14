import { randomUUID } from 'node:crypto'
import t from 'tap'
import { faultsOf, outcomeOf, serviceFor } from '../support/api.ts'
import { tally, times, verdict } from '../support/http.ts'

const api = await serviceFor(t)
const newId = async () => (await api.create(randomUUID())).body.id

for (const [verb, status, other] of [
  ['complete', 'completed', 'cancel'],
  ['cancel', 'cancelled', 'complete'],
]) {
  t.test(`${verb} closes a pending order once`, async (t) => {
    const created = await api.create(verb)
    const closed = await api.close(verb, created.body.id, 'closer')
    t.strictSame(closed.body, { ...created.body, status, closed_at: closed.body.closed_at })
    t.ok(closed.body.closed_at >= created.body.created_at)

    const replay = await api.close(verb, created.body.id, 'closer')
    t.strictSame([replay.status, replay.text, replay.headers['idempotent-replayed']], [200, closed.text, 'true'])
    for (const refused of [
      await api.close(verb, created.body.id, 'another'),
      await api.close(other, created.body.id, 'closer'),
    ]) {
      t.strictSame([verdict(refused), refused.body.order_status], ['409 order-closed', status])
    }
    t.equal((await api.create(verb)).text, created.text, 'the create still replays as pending')
  })
}

t.test('one key creates an order, and cancels two', async (t) => {
  const ids = [(await api.create('shared')).body.id, await newId()]
  for (const id of ids) {
    const { body, headers } = await api.close('cancel', id, 'shared')
    t.strictSame([body.id, body.status, headers['idempotent-replayed']], [id, 'cancelled', undefined])
  }
})

t.test('no body, an empty body, {}, [] and null are one request, whatever the content type', async (t) => {
  for (const body of [undefined, '', '{}', '{ }\n', '[]', 'null']) {
    for (const type of [undefined, 'application/json', 'application/x-www-form-urlencoded', ';;']) {
      const id = await newId()
      t.equal((await api.close('complete', id, 'key', body, { 'content-type': type })).status, 200)
      t.equal((await api.close('complete', id, 'key', undefined, { prefer: 'handling=strict' })).status, 200)
    }
  }
})

t.test('input is refused, unless the key replays', async (t) => {
  const id = await newId()
  t.equal(verdict(await api.close('cancel', id, undefined)), '422 missing-idempotency-key')
  t.equal((await api.close('cancel', id, 'key', { note: 'late' })).body.errors[0].field, 'note')
  t.equal(verdict(await api.close('cancel', id, 'key', '{')), '400 malformed-request')
  t.equal((await api.close('cancel', id, 'key')).status, 200)
  t.hasStrict(await api.close('cancel', id, 'key', '{'), { status: 200, headers: { 'idempotent-mismatch': 'true' } })
})

t.test("a cancel's reason is trimmed, shown and compared", async (t) => {
  const created = await api.create('with a reason')
  const { id } = created.body
  t.strictSame(faultsOf(await api.close('complete', id, 'key', { reason: 'Late' })), ['reason unknown'])
  t.strictSame(faultsOf(await api.close('cancel', id, 'key', { reason: ' ' })), ['reason too-short'])
  t.strictSame(faultsOf(await api.close('cancel', id, 'key', { reason: 'x'.repeat(501) })), ['reason too-long'])

  const cancelled = await api.close('cancel', id, 'key', { reason: ' Late ' })
  t.equal(cancelled.body.cancel_reason, 'Late')
  for (const [body, outcome] of [
    [{ reason: 'Late' }, '200 replay'],
    [{ reason: 'Lost' }, '200 mismatch'],
    [{ reason: null }, '200 mismatch'],
  ]) {
    const retry = await api.close('cancel', id, 'key', body)
    t.equal(outcomeOf(retry), outcome)
    t.equal(retry.text, cancelled.text)
  }
  t.equal((await api.create('with a reason')).text, created.text)
})

t.test('when complete and cancel race, one wins and its key replays', async (t) => {
  for (let round = 0; round < 20; round++) {
    const id = await newId()
    const race = () => times(2, (index) => api.close(['complete', 'cancel'][index], id, 'racer'))
    const first = await race()
    t.strictSame(tally(first), { 200: 1, 409: 1 })
    const winner = first.findIndex(({ status }) => status === 200)
    const again = await race()
    t.strictSame([again[winner].text, verdict(again[1 - winner])], [first[winner].text, '409 order-closed'])
    t.equal((await api.get(id)).text, first[winner].text)
  }
})

t.test('among many closes at once, each order is closed by one key, and a refusal fails no other', async (t) => {
  const ids = await times(40, newId)
  // Three keys for each of the first ten orders, one for the rest, and an order that does not exist.
  const targets = [...ids, ...ids.slice(0, 10), ...ids.slice(0, 10), 999_999].sort()
  const closeAll = () =>
    times(targets.length, (index) => api.close(index % 4 ? 'complete' : 'cancel', targets[index], `key ${index}`))
  const first = await closeAll()
  t.strictSame(tally(first), { 200: 40, 404: 1, 409: 20 })

  const winners = (responses) => responses.map(({ status, text }) => status === 200 && text)
  t.strictSame(winners(await closeAll()), winners(first))
  const stored = await times(40, async (index) => (await api.get(ids[index])).text)
  t.strictSame(winners(first).filter(Boolean).sort(), stored.sort())
})
