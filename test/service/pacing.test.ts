import { once } from 'node:events'
import { setImmediate as nextTurn } from 'node:timers/promises'
import fastify from 'fastify'
import t from 'tap'
import { Limiter } from '../../src/postgres/limiter.ts'
import { deadlineIn } from '../../src/postgres/connection.ts'
import { CAPACITY, shareReplica } from '../../src/service/admission.ts'
import { CONNECTION_OPTIONS, pauseWhileAccepting } from '../../src/service/connections.ts'
import { serveHealth } from '../../src/service/health.ts'
import { Pacer } from '../../src/service/pacer.ts'
import { tally, times } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { createHead, openSockets, readAll, statusesIn } from '../support/sockets.ts'

const LARGE = 512 * 1024

const callerOf = (tenant) => ({ tenant, socket: { destroyed: false } })

t.test("a tenant's large bodies start one in each turn, in order, and hold up no other tenant's", async (t) => {
  const pacer = new Pacer(() => undefined)
  const started = []
  for (const name of ['loud 1', 'loud 2', 'loud 3']) pacer.run(callerOf('loud'), LARGE, () => started.push(name))
  for (const name of ['quiet 1', 'quiet 2']) pacer.run(callerOf('quiet'), 100, () => started.push(name))
  const turns = []
  for (let turn = 0; turn < 3; turn++) {
    turns.push(started.splice(0))
    await nextTurn()
  }
  t.strictSame(turns, [['loud 1', 'quiet 1', 'quiet 2'], ['loud 2'], ['loud 3']])
})

t.test("callers who have gone leave the queue in the next turn, and use none of their tenant's bytes", async (t) => {
  const pacer = new Pacer(() => undefined)
  const started = []
  const [stays, leaves] = [callerOf('loud'), callerOf('loud')]
  const callers = { first: stays, 'gone early': leaves, second: stays, third: stays, 'gone late': leaves }
  for (const [name, caller] of Object.entries(callers)) pacer.run(caller, LARGE, () => started.push(name))
  leaves.socket.destroyed = true
  await nextTurn()
  t.strictSame(started, ['first', 'gone early', 'second', 'gone late'])
})

t.test('nothing waits for its turn for over 8 s, however much is ahead of it', async (t) => {
  let now = 0
  t.capture(performance, 'now', () => now)
  const pacer = new Pacer(() => undefined)
  let started = 0
  for (let body = 0; body < 10; body++) pacer.run(callerOf('loud'), LARGE, () => started++)
  const counts = []
  for (now of [7900, 8000]) counts.push(await nextTurn().then(() => started))
  t.strictSame(counts, [2, 10])
})

t.test('a refusal that waits for its turn keeps none of its body', async (t) => {
  const app = fastify({ forceCloseConnections: true }).decorateRequest('tenant', 'loud')
  t.teardown(() => app.close())
  const requests = []
  app.server.on('request', (request) => requests.push(request))
  // With this pause, no turn ever follows the first.
  shareReplica(app, { watch() {} }, () => new Promise(() => {}))
  app.post('/orders', () => '')
  const share = CAPACITY.bodyBytes / 2 / LARGE
  const [refused, ...stalled] = await openSockets(t, await app.listen({ host: '127.0.0.1', port: 0 }), 1 + share)
  for (const socket of stalled) socket.write(createHead('key', LARGE))
  await until(() => requests.length === share, 'the share to be taken')

  refused.write(createHead('key', LARGE) + ' '.repeat(LARGE))
  const { socket, readableLength } = await until(() => requests.find(({ complete }) => complete), 'the body', 10_000)
  t.strictSame({ kept: readableLength, answered: socket.bytesWritten }, { kept: 0, answered: 0 })
})

t.test('a late body is 503 if it was kept waiting for its turn, and otherwise 400', async (t) => {
  const http = { ...CONNECTION_OPTIONS.http, headersTimeout: 2000, connectionsCheckingInterval: 100 }
  const app = fastify({ ...CONNECTION_OPTIONS, http, requestTimeout: 2000 }).decorateRequest('tenant', 'loud')
  t.teardown(() => app.close())
  shareReplica(app, { watch() {} }, () => new Promise(() => {}))
  app.post('/orders', () => '')
  const [stalls, waits] = await openSockets(t, await app.listen({ host: '127.0.0.1', port: 0 }), 2)
  stalls.write(createHead('key', LARGE))
  await once(app.server, 'request')
  waits.write(createHead('key', LARGE) + ' '.repeat(LARGE / 2))

  const answers = await Promise.all([stalls, waits].map(readAll))
  t.strictSame(answers.map(statusesIn), [[400], [503]])
  t.match(answers[1], /retry-after: 1\r\n.*"code":"unavailable"/s)
})

t.test('large bodies and queries wait while each turn accepts a connection, but not for ever', async (t) => {
  const app = fastify()
  // The HTTP server's own listener needs a real socket.
  app.server.removeAllListeners('connection')
  const pause = pauseWhileAccepting(app)
  const [pacer, limiter] = [new Pacer(pause), new Limiter(1, pause)]
  const started = new Set()

  app.server.emit('connection')
  for (const name of ['first body', 'second body']) pacer.run(callerOf('tenant'), LARGE, () => started.add(name))
  void limiter.run('tenant', deadlineIn(5000), async () => started.add('query'))
  for (let turn = 0; turn < 5; turn++) await nextTurn(app.server.emit('connection'))
  t.strictSame([...started], ['first body'])
  while (started.size < 3) await nextTurn(app.server.emit('connection'))
})

t.test('a pause lets many connections in, even if one long turn has used up its time', async (t) => {
  let now = 0
  t.capture(performance, 'now', () => now)
  const app = fastify()
  app.server.removeAllListeners('connection')
  const pause = pauseWhileAccepting(app)

  app.server.emit('connection')
  now = 1000
  let accepted = 0
  for (; pause(); accepted++) await nextTurn(app.server.emit('connection'))
  t.ok(accepted >= 64, `${accepted} were accepted`)
})

t.test('callers of /readyz share the check that is running, and later ones get a new one', async (t) => {
  const app = fastify()
  let checks = 0
  serveHealth(app, async () => {
    checks++
    await nextTurn()
  })
  const answers = await times(20, async () => ({ status: (await app.inject('/readyz')).statusCode }))
  t.strictSame({ answers: tally(answers), checks }, { answers: { 200: 20 }, checks: 1 })
  await app.inject('/readyz')
  t.equal(checks, 2)
})
