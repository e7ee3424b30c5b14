import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { CAPACITY } from '../../src/service/admission.ts'
import { serviceFor, WIDGET } from '../support/api.ts'
import { startDatabaseProxy } from '../support/database-proxy.ts'
import { migratedDatabase, POSTGRES } from '../support/database.ts'
import { send, tally } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { createHead, openSockets } from '../support/sockets.ts'
import { count } from '../support/sql.ts'

const OPTIONS = { skip: POSTGRES.skip || (!existsSync('/proc') && 'needs /proc') }

const MOST_OPEN_REQUESTS = CAPACITY.requests / 2

/** Opens all of the connections first, and then sends on all at once. */
async function flood(t, url, connections, write) {
  const sockets = await openSockets(t, url, connections)
  const answers = sockets.map(async (socket, index) => {
    const start = performance.now()
    write(socket, index)
    const [data] = await once(socket.resume(), 'data')
    return { status: Number(String(data).split(' ')[1]), seconds: (performance.now() - start) / 1000 }
  })
  return Promise.all(answers)
}

async function hasRecovered(t, api) {
  t.ok(api.peakMemoryMiB() < 512, `the peak was ${Math.round(api.peakMemoryMiB())} MiB`)
  await until(async () => (await send(`${api.url}/metrics`)).text.includes('open_requests 0\n'), 'the queue to empty')
  t.equal((await api.create('afterwards')).status, 201)
}

for (const multiple of [2, 10]) {
  t.test(`${multiple} times as many requests as the queue holds, on a slow database`, OPTIONS, async (t) => {
    const url = await migratedDatabase()
    const proxy = await startDatabaseProxy(url)
    const api = await serviceFor(t, { DATABASE_URL: proxy.url })
    await api.create('first')
    proxy.delay = 2000
    const body = JSON.stringify(WIDGET)
    const answers = await flood(t, api.url, multiple * MOST_OPEN_REQUESTS, (socket, index) =>
      socket.write(createHead(index, body.length) + body),
    )
    proxy.delay = 0

    const counts = tally(answers)
    t.strictSame(Object.keys(counts), ['201', '503'], JSON.stringify(counts))
    const quick = answers.filter(({ status, seconds }) => status === 503 && seconds < 6)
    t.ok(quick.length > counts[503] / 2, 'most refusals do not wait for the deadline')
    t.ok(answers.every(({ seconds }) => seconds < 15))
    t.ok((await count(url, 'orders')) > counts[201])
    await hasRecovered(t, api)
  })
}

t.test('senders that stall or trickle are refused or timed out', OPTIONS, async (t) => {
  const api = await serviceFor(t)
  const most = Buffer.alloc(60_000, ' ')
  async function trickle(socket) {
    while (socket.writable) await sleep(1000, socket.write(' '))
  }
  const answers = await flood(t, api.url, 10 * MOST_OPEN_REQUESTS, (socket, index) => {
    if (index % 10 === 0) return socket.write('POST /orders HTTP/1.1\r\nhost: loc')
    socket.write(createHead(index, 65_000))
    return index % 10 === 1 ? trickle(socket) : socket.write(most)
  })
  t.strictSame(Object.keys(tally(answers)), ['400', '503'])
  t.ok(answers.every(({ seconds }) => seconds < 20))
  await hasRecovered(t, api)
})
