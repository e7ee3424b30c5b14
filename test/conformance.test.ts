// One protocol, so one suite, whichever store is under it.
import t from 'tap'
import { serviceFor, WIDGET } from './support/api.js'
import { startHost } from './support/host.js'
import { tally, times, verdict } from './support/http.js'

const keyTable = (batch) => async (t) => {
  const host = await startHost(t, { route: { onMismatch: 'replay', batch } })
  const stored = async () => (await host.stored())[0]
  return { send: host.send, stored, valid: { text: 'a', copies: 2 }, changed: { text: 'b', copies: 2 } }
}

const stores = {
  async "the order's row"(t) {
    const api = await serviceFor(t)
    const stored = async () => (await api.list({ limit: 1000 })).body.data.length
    return { send: api.create, stored, valid: WIDGET, changed: { ...WIDGET, quantity: 4 } }
  },
  'the key table': keyTable(false),
  'the key table, batched': keyTable(true),
}

for (const [name, start] of Object.entries(stores)) {
  t.test(name, async (t) => {
    const { send, stored, valid, changed } = await start(t)
    const badRequests: [string, unknown, object?][] = [
      ['422 validation-failed', { ...valid, unknown: 1 }],
      ['422 validation-failed', 'null'],
      ['400 malformed-request', '{"cut'],
      ['400 malformed-request', ''],
      ['400 malformed-request', Buffer.from('{"text":"\xff"}', 'latin1')],
      ['415 unsupported-media-type', valid, { 'content-type': 'text/plain' }],
      ['415 unsupported-media-type', valid, { 'content-type': ';;' }],
      ['415 unsupported-media-type', valid, { 'content-type': undefined }],
    ]
    const first = await send('key', valid)
    const isReplay = (t, { status, text, headers }, mismatch?) =>
      t.strictSame(
        [status, text, headers.location, headers['idempotent-replayed'], headers['idempotent-mismatch']],
        [200, first.text, first.headers.location, 'true', mismatch],
      )

    t.test('the first request is created', async (t) => {
      t.strictSame([first.status, first.headers['idempotent-replayed']], [201, undefined])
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

    t.test('a replay ignores the body, and reports the mismatch', async (t) => {
      isReplay(t, await send('key', changed), 'true')
      isReplay(t, await send('key', changed, { prefer: 'handling=lenient' }), 'true')
      for (const [, body, headers] of badRequests) isReplay(t, await send('key', body, headers), 'true')
    })

    t.test('strict handling refuses a mismatch, and changes nothing', async (t) => {
      for (const prefer of ['handling=strict', 'wait=5, Handling = "strict"; x']) {
        const response = await send('key', changed, { prefer })
        t.strictSame(
          [verdict(response), response.headers.location],
          ['422 idempotency-key-reused', first.headers.location],
        )
      }
      isReplay(t, await send('key', valid))
    })

    t.test('a key error and 413 come before the replay', async (t) => {
      t.equal(verdict(await send(['key', 'key'], valid)), '422 invalid-idempotency-key')
      t.equal(verdict(await send(undefined, '{')), '422 missing-idempotency-key')
      const padded = (bytes) => JSON.stringify(valid).padEnd(bytes)
      isReplay(t, await send('key', padded(65_536)))
      t.equal(verdict(await send('key', padded(65_537))), '413 payload-too-large')
      t.equal(
        verdict(await send('key', padded(5_000_000), { 'transfer-encoding': 'chunked' })),
        '413 payload-too-large',
      )
    })

    t.test('a refusal stores nothing, and leaves the key free', async (t) => {
      for (const [expected, body, headers] of badRequests) t.equal(verdict(await send('KEY', body, headers)), expected)
      t.equal(await stored(), 1)
      t.equal((await send('KEY', valid)).status, 201)
    })

    t.test('concurrent requests commit once for each key', async (t) => {
      const responses = await times(200, (index) => send(`key ${index % 40}`, index % 3 ? valid : changed))
      t.strictSame(tally(responses), { 200: 160, 201: 40 })
      t.ok(responses.every(({ text }, index) => text === responses[index % 40].text))
      t.equal(await stored(), 42)
    })

    t.test('a valid request is not failed by an invalid one with its key', async (t) => {
      const responses = await times(20, (index) => send('mixed', index === 10 ? valid : '{'))
      t.equal(responses[10].status, 201)
    })
  })
}
