// One guarantee, so one suite, whichever way it is reached. Each way runs twice over one database, so that races are real.
import t from 'tap'
import { once } from '../src/once/index.ts'
import { serviceFor, WIDGET } from './support/api.ts'
import { POSTGRES } from './support/database.ts'
import { addNote, NewNote, startApp, startHost, stored, transactionalPool } from './support/host.ts'
import { times, verdict } from './support/http.ts'
import { count } from './support/sql.ts'

const NOTES = { valid: { text: 'a', copies: 2 }, changed: { text: 'b', copies: 2 }, invalid: { copies: 2 } }

async function twoPools(t) {
  const first = await transactionalPool(t)
  return {
    pools: [first, await transactionalPool(t, { connectionString: first.url })],
    stored: async () => (await stored(first)).notes,
  }
}

const pluginWith = (start) => async (t) => {
  const { pools, stored } = await twoPools(t)
  return { ...NOTES, stored, senders: await times(2, (index) => start(t, pools[index])) }
}
const withTx = (batch) =>
  pluginWith(async (t, pool) => (await startHost(t, { pool, route: { onMismatch: 'replay', batch } })).send)

const OVER_HTTP = {
  async 'the order routes'(t) {
    const first = await serviceFor(t)
    return {
      senders: [first.create, (await serviceFor(t, first.env)).create],
      stored: () => count(first.env.DATABASE_URL, 'orders'),
      valid: WIDGET,
      changed: { ...WIDGET, quantity: 4 },
      invalid: { ...WIDGET, quantity: 0 },
    }
  },
  'app.idempotent': withTx(false),
  'app.idempotent, batched': withTx(true),
  'config.idempotent': pluginWith(async (t, pool) => {
    const host = await startApp(t, { pool, idempotent: { onMismatch: 'replay' }, route: { schema: { body: NewNote } } })
    host.handler = async ({ body }, reply) => {
      const note = await addNote(pool, body.text)
      return reply.code(201).header('location', `/notes/${note.id}`).send(note)
    }
    return (key, body, headers?) => host.send(key, body, { headers })
  }),
}

function outcomeOf({ status, headers, text }) {
  if (headers['idempotent-mismatch']) return { outcome: 'mismatch' }
  return status < 300
    ? { outcome: status === 201 ? 'created' : 'replayed', text }
    : { outcome: status < 500 ? 'refused' : text }
}

function keepsTheGuarantee(t, [one, other], { stored, valid, changed, invalid }) {
  t.test('a key commits once, replays anywhere, and tells other input apart', async (t) => {
    const { outcome, text } = await one('once', valid)
    t.equal(outcome, 'created')
    for (const write of [one, other]) {
      t.strictSame(
        [await write('once', changed), await write('once', valid)],
        [{ outcome: 'mismatch' }, { outcome: 'replayed', text }],
      )
    }
  })

  t.test('a refusal stores nothing, and leaves the key free', async (t) => {
    const before = await stored()
    t.strictSame([await one('free', invalid), await stored()], [{ outcome: 'refused' }, before])
    t.equal((await other('free', valid)).outcome, 'created')
  })

  t.test('racing writes commit once for each key', async (t) => {
    const before = await stored()
    for (let round = 0; round < 20; round++) {
      const answers = await times(12, (index) => [one, other][index % 2](`race ${round} ${index % 3}`, valid))
      t.strictSame(answers.map(({ outcome }) => outcome).sort(), [
        ...Array(3).fill('created'),
        ...Array(9).fill('replayed'),
      ])
      t.ok(answers.every(({ text }, index) => text === answers[index % 3].text))
    }
    t.equal(await stored(), before + 60)
  })

  t.test('a valid write is not failed by invalid ones with its key', async (t) => {
    const answers = await times(20, (index) => [one, other][index % 2]('mixed', index === 10 ? valid : invalid))
    t.equal(answers[10].outcome, 'created')
  })
}

t.test('once', POSTGRES, async (t) => {
  const { pools, stored } = await twoPools(t)
  const writers = pools.map(
    (pool) => (key, input) =>
      once(pool, { scope: 'ann', operation: 'note', key, input }, (tx) => addNote(tx, input.text ?? null)).then(
        ({ value, replayed }) => ({ outcome: replayed ? 'replayed' : 'created', text: JSON.stringify(value) }),
        ({ code }) => ({ outcome: { 'idempotency-key-reused': 'mismatch', 23502: 'refused' }[code] }),
      ),
  )
  keepsTheGuarantee(t, writers, { ...NOTES, stored })
})

for (const [name, start] of Object.entries(OVER_HTTP)) {
  t.test(name, POSTGRES, async (t) => {
    const way = await start(t)
    const {
      senders: [send],
      valid,
      changed,
    } = way
    const first = await send('key', valid)
    const isReplay = (t, { status, text, headers }, mismatch?) =>
      t.strictSame(
        {
          status,
          text,
          location: headers.location,
          replayed: headers['idempotent-replayed'],
          mismatch: headers['idempotent-mismatch'],
        },
        { status: 200, text: first.text, location: first.headers.location, replayed: 'true', mismatch },
      )

    keepsTheGuarantee(
      t,
      way.senders.map((send) => (key, body) => send(key, body).then(outcomeOf)),
      way,
    )

    t.test('the first answer is marked as created', async (t) => {
      t.hasStrict(first, { status: 201, headers: { 'idempotent-replayed': undefined } })
      t.match(first.headers.location, /^\/\w+\/1$/)
    })

    t.test('the same request replays, however it is written', async (t) => {
      for (const key of ['key', '"key"', ' key ']) isReplay(t, await send(key, valid))
      for (const name of ['Idempotency-Key', 'IDEMPOTENCY-KEY'])
        isReplay(t, await send(undefined, valid, { [name]: 'key' }))
      isReplay(t, await send('key', JSON.stringify(valid, Object.keys(valid).reverse(), 2)))
      isReplay(
        t,
        await send('key', valid, { 'content-type': 'Application/JSON; charset=utf-8', 'transfer-encoding': 'chunked' }),
      )
      isReplay(t, await send('key', valid, { prefer: 'handling=strict' }))
    })

    t.test('a mismatch is reported, or under strict handling refused, and changes nothing', async (t) => {
      isReplay(t, await send('key', changed), 'true')
      isReplay(t, await send('key', changed, { prefer: 'handling=lenient' }), 'true')
      for (const prefer of ['handling=strict', 'wait=5, Handling = "strict"; x']) {
        const response = await send('key', changed, { prefer })
        t.strictSame(
          [verdict(response), response.headers.location],
          ['422 idempotency-key-reused', first.headers.location],
        )
      }
      isReplay(t, await send('key', valid))
    })

    t.test('a bad key is refused', async (t) => {
      t.equal(verdict(await send(['key', 'key'], valid)), '422 invalid-idempotency-key')
      t.equal(verdict(await send(undefined, valid)), '422 missing-idempotency-key')
    })
  })
}
