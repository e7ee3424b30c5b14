// On the order routes, unlike a host's own, a replay survives a body that cannot be read.
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { times, verdict } from '../support/http.ts'
import { createHead, head, openSockets, readAll, statusesIn } from '../support/sockets.ts'

const BAD_REQUESTS: [string, unknown, object?][] = [
  ['422 validation-failed', { ...WIDGET, unknown: 1 }],
  ['422 validation-failed', 'null'],
  ['400 malformed-request', '{"cut'],
  ['400 malformed-request', ''],
  ['400 malformed-request', Buffer.from('{"text":"\xff"}', 'latin1')],
  ['415 unsupported-media-type', WIDGET, { 'content-type': 'text/plain' }],
  ['415 unsupported-media-type', WIDGET, { 'content-type': ';;' }],
  ['415 unsupported-media-type', WIDGET, { 'content-type': undefined }],
]

const { create, url } = await serviceFor(t)
const { text } = await create('key')

t.test('a replay ignores the body, and reports the mismatch', async (t) => {
  for (const [, body, headers] of BAD_REQUESTS) {
    t.hasStrict(await create('key', body, headers), { status: 200, text, headers: { 'idempotent-mismatch': 'true' } })
  }
})

t.test('a key error and 413 come before the replay', async (t) => {
  const padded = (bytes) => JSON.stringify(WIDGET).padEnd(bytes)
  t.equal(verdict(await create(undefined, '{')), '422 missing-idempotency-key')
  t.hasStrict(await create('key', padded(512 * 1024)), { status: 200, text })
  t.equal(verdict(await create('key', padded(512 * 1024 + 1))), '413 payload-too-large')
  t.equal(verdict(await create('key', padded(5_000_000), { 'transfer-encoding': 'chunked' })), '413 payload-too-large')
})

t.test('a connection serves its next request after a body that was too large', async (t) => {
  const body = ' '.repeat(5_000_000)
  const requests = {
    'with a length': createHead('long', body.length) + body,
    chunked: `${createHead('long', 'chunked')}${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
  }
  for (const [form, request] of Object.entries(requests)) {
    const [socket] = await openSockets(t, url, 1)
    socket.write(request + head('GET', '/orders/1', { connection: 'close' }))
    t.strictSame(statusesIn(await readAll(socket)), [413, 200], form)
  }
})

t.test('a refusal leaves the key free, and fails no valid request with it', async (t) => {
  for (const [expected, body, headers] of BAD_REQUESTS) t.equal(verdict(await create('KEY', body, headers)), expected)
  const responses = await times(20, (index) => create('KEY', index === 10 ? WIDGET : '{'))
  t.equal(responses[10].status, 201)
})

t.test("a trailing comma's message starts with the syntax error", async (t) => {
  t.match((await create('comma', '{"item": "Widget",}')).body.detail, /^Expected .* position 18/)
})
