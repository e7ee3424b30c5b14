import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { createHead, head, openSockets, readAll, statusesIn } from '../support/sockets.ts'

const api = await serviceFor(t)
t.jobs = 5

async function answersTo(t, message) {
  const [socket] = await openSockets(t, api.url, 1)
  socket.write(message)
  return readAll(socket)
}

t.test('a connection that sends nothing is closed in silence', async (t) => {
  t.equal(await answersTo(t, ''), '')
})

t.test('a request that stalls gets one answer, even if it was refused before its body', async (t) => {
  const messages = ['GET /orders HT', createHead('key', 100), createHead('key', 100, { 'x-tenant-id': 'a' })]
  const answers = await Promise.all(messages.map((message) => answersTo(t, message)))
  const [inHead, inBody, refused] = answers.map(statusesIn)
  t.strictSame({ inHead, inBody, refused }, { inHead: [400], inBody: [400], refused: [401] })
})

t.test('pipelined requests run one after another', async (t) => {
  const body = JSON.stringify(WIDGET)
  const create = createHead('pipelined', body.length) + body
  const list = head('GET', '/orders?idempotency_key=pipelined', { connection: 'close' })
  const text = await answersTo(t, create.repeat(20) + list)
  t.strictSame(statusesIn(text), [201, ...Array(20).fill(200)])
  t.match(text, /"data":\[\{"id"/)
})

t.test('a connection that pipelines without end is closed', async (t) => {
  const text = await answersTo(t, head('GET', '/openapi.json').repeat(500) + head('GET', '/', { connection: 'close' }))
  t.ok(statusesIn(text).length < 40)
})
