// One tenant's flood, as a process of its own so that it does not slow the test's quiet tenant.
// Usage: flood.ts URL KIND CONNECTIONS HEADERS_AS_JSON. It prints each status the first time that it gets it.
import { once } from 'node:events'
import { connect } from 'node:net'
import { times } from '../support/http.ts'
import { createHead, head } from '../support/sockets.ts'
import { LARGEST_CART, LARGEST_ORDERS } from './largest.ts'

const LIFETIME_MS = 60_000
const [url, kind, connections, headersJson] = process.argv.slice(2)
const headers = JSON.parse(headersJson)

const SMALL = Buffer.from('{"item":"Widget","quantity":1,"price":1}')
const LARGEST = Buffer.from(LARGEST_CART)
const BAD = Buffer.from(LARGEST_CART.replaceAll('"quantity":1', '"quantity":0'))
// Many times larger once it is parsed.
const SWELLING = Buffer.from(JSON.stringify({ unknown: Array(170_000).fill({}) }))

let sent = 0
const newKey = () => `${process.pid} ${sent++}`
const someId = () => 1 + (sent++ % LARGEST_ORDERS)
const create = (key, body) => [createHead(key, body.length, headers), body]
const get = (path) => [head('GET', path, headers)]

const REQUESTS = {
  'small creates': () => create(newKey(), SMALL),
  'the largest carts': () => create(newKey(), LARGEST),
  'replays of the largest carts': () => create(`largest ${someId()}`, LARGEST),
  'bad bodies': () => create(newKey(), BAD),
  'bodies of empty objects': () => create(newKey(), SWELLING),
  'closes on locked orders': () => [
    head('POST', `/orders/${someId()}/cancel`, { ...headers, 'idempotency-key': newKey(), 'content-length': 0 }),
  ],
  'gets of the largest orders': () => get(`/orders/${someId()}`),
  'the largest lists': () => get('/orders?limit=1000'),
  'the largest event pages': () => get('/events?limit=1000'),
  'abandoned carts': () => [createHead(newKey(), LARGEST.length, headers), LARGEST.subarray(LARGEST.length / 2)],
  'stalled bodies': () => [createHead(newKey(), LARGEST.length, headers), LARGEST.subarray(1)],
  'stalled small bodies': () => [createHead(newKey(), SMALL.length, headers)],
  'stalled chunked bodies': () => [
    createHead(newKey(), 'chunked', headers),
    `${LARGEST.length.toString(16)}\r\n`,
    LARGEST,
  ],
  'stalled readers': () => Array(8).fill(get('/orders?limit=1000')[0]),
}

const seen = new Set()

/** Sends the next request as soon as it has an answer, without heeding Retry-After. */
async function keepBusy() {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {})
  const sendNext = () => REQUESTS[kind]().forEach((part) => socket.write(part))
  sendNext()
  if (kind === 'abandoned carts') setTimeout(() => socket.destroy(), sent % 200)
  let unread = 0
  if (kind !== 'stalled readers') {
    socket.on('data', (chunk) => {
      if (unread <= 0) {
        const text = chunk.toString('latin1', 0, 2000)
        const status = text.slice(9, 12)
        if (!seen.has(status)) console.log(`got ${status}`)
        seen.add(status)
        unread = text.indexOf('\r\n\r\n') + 4 + Number(/content-length: (\d+)/i.exec(text)?.[1] ?? Infinity)
      }
      unread -= chunk.length
      if (unread <= 0 && !kind.startsWith('stalled')) sendNext()
    })
  }
  await once(socket, 'close').catch(() => {})
}

setTimeout(() => process.exit(1), LIFETIME_MS)
void times(Number(connections), async () => {
  for (;;) await keepBusy()
})
setImmediate(() => console.log('flooding'))
