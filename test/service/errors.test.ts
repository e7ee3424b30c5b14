import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { post, send } from '../support/http.ts'

const api = await serviceFor(t)

function isProblem(t, { status, headers, body }, expectedStatus, code) {
  t.strictSame([status, headers['content-type'].split(';')[0]], [expectedStatus, 'application/problem+json'])
  t.match(body, { type: `urn:idempotent-orders:problem:${code}`, title: /\w/, status, detail: /\w/, code })
  t.equal(body.request_id, headers['x-request-id'])
}

async function sendRaw(message) {
  const socket = connect(Number(new URL(api.url).port), '127.0.0.1')
  socket.write(message)
  const [head, body] = (await text(socket)).split('\r\n\r\n')
  const [statusLine, ...lines] = head.split('\r\n')
  return {
    status: Number(statusLine.split(' ')[1]),
    headers: Object.fromEntries(lines.map((line) => line.split(': '))),
    body: JSON.parse(body),
  }
}

t.test("the framework's errors are problems too", async (t) => {
  isProblem(t, await send(`${api.url}/nowhere`), 404, 'not-found')
  isProblem(t, await send(`${api.url}/orders/1`, { method: 'DELETE' }), 404, 'not-found')
  isProblem(t, await post(`${api.url}/nowhere`, 'key', '{'), 404, 'not-found')
  isProblem(t, await send(`${api.url}/docs/static/nothing.js`), 404, 'not-found')
  isProblem(t, await send(`${api.url}/orders/%ff`), 400, 'malformed-request')
})

t.test("and so are Node's", async (t) => {
  isProblem(t, await sendRaw('NOT HTTP\r\n\r\n'), 400, 'malformed-request')
  isProblem(t, await send(`${api.url}/orders`, { headers: { padding: 'x'.repeat(20_000) } }), 400, 'malformed-request')
  isProblem(t, await sendRaw('GET /orders HTTP/1.1\r\nConnection: close\r\n\r\n'), 401, 'unauthorized')
  t.equal((await api.create('expect', WIDGET, { expect: 'something' })).status, 201)
})

t.test('a request id is taken if it is printable and short, and made otherwise', async (t) => {
  const idFor = async (id) => (await api.create('key', '{', { 'x-request-id': id })).body.request_id
  for (const id of ['mine "1"', 'x'.repeat(128)]) t.equal(await idFor(id), id)
  for (const id of [undefined, '', 'x'.repeat(129), 'é']) t.match(await idFor(id), /^[\da-f-]{36}$/)
})
