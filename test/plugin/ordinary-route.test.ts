// A protected route is an ordinary Fastify route: what the host sets up applies, and is what gets saved.
import { createHmac } from 'node:crypto'
import { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import fastify from 'fastify'
import pg from 'pg'
import t from 'tap'
import { idempotency } from '../../src/plugin/index.ts'
import { POSTGRES } from '../support/database.ts'
import { addNote, insertNote, NOTHING, ONE, startApp, startHost, transactionalPool } from '../support/host.ts'
import { post, verdict } from '../support/http.ts'

const savedRows = async ({ pool }) => JSON.stringify((await pool.query('SELECT * FROM idempotency_keys')).rows)
const inject = (app, url = '/', payload: any = {}, headers = {}) =>
  app.inject({ method: 'POST', url, payload, headers: { 'idempotency-key': 'key', ...headers } })

t.test('each style of handler commits, and replays the same bytes', POSTGRES, async (t) => {
  const host = await startApp(t)
  const bytes = Buffer.from([0, 255, 10, 200])
  const json = ['application/json; charset=utf-8', '{"a":1}']
  const after = (answer) => async (_request, reply) => (await addNote(host.pool), answer(reply))
  const styles = {
    'returns a value': [after(() => ({ a: 1 })), 200, ...json],
    'returns the reply': [after((reply) => reply.code(202).send({ a: 1 })), 202, ...json],
    'sends, and returns nothing': [after((reply) => void reply.send({ a: 1 })), 200, ...json],
    'uses callbacks': [
      (_request, reply) => host.pool.query("INSERT INTO notes (text) VALUES ('')", () => reply.send({ a: 1 })),
      200,
      ...json,
    ],
    'returns nothing': [after((reply) => void reply.code(204)), 204, undefined, ''],
    redirects: [after((reply) => reply.redirect('/there', 303)), 303, undefined, ''],
    'sends text': [after((reply) => reply.type('text/csv').send("a,'b'\\\r\n")), 200, 'text/csv', "a,'b'\\\r\n"],
    'sends text with NUL': [after(() => 'a\0b'), 200, 'text/plain; charset=utf-8', 'a\0b'],
    'sends bytes': [after((reply) => reply.type('application/pdf').send(bytes)), 200, 'application/pdf', bytes],
    'sends a stream': [after((reply) => reply.type('image/png').send(Readable.from([bytes]))), 200, 'image/png', bytes],
    'returns a Response': [after(() => Response.json({ a: 1 }, { status: 202 })), 202, 'application/json', '{"a":1}'],
  }
  for (const [name, [handler, status, type, body]] of Object.entries(styles)) {
    host.handler = handler
    for (const replayed of [undefined, 'true']) {
      const { statusCode, headers, rawPayload } = await inject(
        host.app,
        '/notes',
        {},
        { 'idempotency-key': `"${name}"` },
      )
      t.strictSame(
        {
          status: statusCode,
          type: headers['content-type'],
          body: rawPayload,
          replayed: headers['idempotent-replayed'],
        },
        { status, type, body: Buffer.from(body), replayed },
        name,
      )
    }
  }
  const count = Object.keys(styles).length
  t.strictSame(await host.stored(), { notes: count, keys: count })
})

t.test("the host's hooks shape what is sent and saved, and apply once to a replay", POSTGRES, async (t) => {
  let answers = 0
  const host = await startApp(t, {
    async setUp(app) {
      app.addHook('preSerialization', async (_request, _reply, { card }) => ({ card: `****${card.slice(-4)}` }))
      app.addHook('onSend', async (_request, reply, payload) => {
        reply.header('x-answer', ++answers).header('etag', `"${payload.length}"`)
        return `{"data":${payload}}`
      })
    },
  })
  host.handler = async (_request, reply) => {
    reply.header('x-ticket', '7').header('set-cookie', 'session=secret')
    return { card: '4242424242424242' }
  }
  const [first, again] = [await host.send('key'), await host.send('key')]
  t.strictSame([first.text, again.text], Array(2).fill('{"data":{"card":"****4242"}}'))
  t.hasStrict(first.headers, { 'x-ticket': '7', 'x-answer': '1', 'set-cookie': ['session=secret'] })
  t.hasStrict(again.headers, { 'x-ticket': '7', 'x-answer': '2', 'set-cookie': undefined, etag: first.headers.etag })
  t.notMatch(await savedRows(host), /42424242|secret/)
})

t.test('a reply serializer applies', POSTGRES, async (t) => {
  const host = await startApp(t, { setUp: async (app) => app.setReplySerializer(() => '"masked"') })
  t.strictSame([(await host.send('key')).text, (await host.send('key')).text], ['"masked"', '"masked"'])
})

t.test('wildcard response schemas filter an error of any status', POSTGRES, async (t) => {
  const filter = { type: 'object', properties: { message: { type: 'string' } } }
  const host = await startApp(t, { route: { schema: { response: { '4xx': filter, '5xx': filter } } } })
  for (const statusCode of [400, 409, 422, 503]) {
    host.handler = () => Promise.reject(Object.assign(new Error('no'), { statusCode, secret: 'hunter2' }))
    t.hasStrict(await host.send('key'), { status: statusCode, text: '{"message":"no"}' })
  }
})

t.test("the host's parsers and validator apply", POSTGRES, async (t) => {
  const sign = (text) => createHmac('sha256', 'secret').update(text).digest('hex')
  const refusal = (message) => Object.assign(new Error(message), { statusCode: 403 })
  const host = await startApp(t, {
    route: {
      schema: { body: {} },
      validatorCompiler: () => (body) => (body === 13n ? { error: refusal('unlucky') } : true),
    },
    async setUp(app) {
      app.addContentTypeParser('application/json', { parseAs: 'string' }, async ({ headers }, text) => {
        if (headers.signature !== sign(text)) throw refusal('forged')
        return BigInt(text)
      })
      app.addContentTypeParser(
        'application/x-www-form-urlencoded',
        { parseAs: 'string' },
        async (_, text) => new URLSearchParams(text),
      )
      app.addContentTypeParser('application/pdf', { parseAs: 'buffer' }, async (_, bytes) => bytes)
      app.addContentTypeParser('application/x-stream', async (_, stream) => stream)
      app.addContentTypeParser('application/x-unread', async () => undefined)
    },
  })
  const signed = (text) => host.send('key', text, { headers: { signature: sign(text) } })
  t.match(await host.send('key', '1'), { status: 403, text: /forged/ })
  t.match(await signed('13'), { status: 403, text: /unlucky/ })
  t.equal((await signed('9007199254740993')).status, 200)
  t.equal(verdict(await signed('9007199254740992')), '422 idempotency-key-reused')

  const typed = (type, body) => host.send(type, body, { headers: { 'content-type': `application/${type}` } })
  for (const type of ['x-www-form-urlencoded', 'pdf']) {
    const statuses = [await typed(type, 'a=1'), await typed(type, 'a=1'), await typed(type, 'a=2')].map(
      ({ status }) => status,
    )
    t.strictSame(statuses, [200, 200, 422], type)
  }
  for (const type of ['x-stream', 'x-unread'])
    t.match(await typed(type, 'a'), { status: 500, text: /cannot be fingerprinted/ })
  t.strictSame(await host.stored(), { notes: 3, keys: 3 })
})

t.test(
  'whatever reaches the error handler has rolled back first, even if that answers with a redirect',
  POSTGRES,
  async (t) => {
    const seen = []
    const host = await startApp(t, {
      async setUp(app) {
        for (const hook of ['preSerialization', 'onSend']) {
          app.addHook(hook, async (_request, _reply, payload) => {
            if (JSON.stringify(payload ?? '').includes(hook)) throw new Error(hook)
            return payload
          })
        }
        app.setErrorHandler(async (error, _request, reply) => {
          const { rowCount: open } = await host.pool.query(
            "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'",
          )
          seen.push([error.message, open])
          return reply.redirect('/sorry', 303)
        })
      },
    })
    const failures = {
      thrown: () => Promise.reject(new Error('thrown')),
      'not an Error': () => Promise.reject({ message: 'not an Error' }),
      sent: (reply) => reply.send(new Error('sent')),
      preSerialization: () => ({ at: 'preSerialization' }),
      onSend: () => ({ at: 'onSend' }),
    }
    for (const [name, fail] of Object.entries(failures)) {
      host.handler = async (_request, reply) => (await addNote(host.pool), fail(reply))
      t.equal((await host.send('key')).status, 303, name)
    }
    t.strictSame(
      seen,
      Object.keys(failures).map((name) => [name, 0]),
    )
    t.strictSame(await host.stored(), NOTHING)
  },
)

t.test('a response that passes by the hooks commits nothing, and acknowledges nothing', POSTGRES, async (t) => {
  const host = await startApp(t)
  const after = (answer) => (host.handler = async (_request, reply) => (await addNote(host.pool), answer(reply)))
  after((reply) => reply.hijack().raw.end('done'))
  t.match(await host.send('key'), { status: 500, text: /hijacked/ })
  after((reply) => (Readable.from(['done']).pipe(reply.raw), reply))
  await t.rejects(host.send('key'))
  after((reply) => (reply.callNotFound(), reply))
  t.equal((await host.send('key')).status, 404)
  t.strictSame(await host.stored(), NOTHING)
})

t.test('a hook that fails after the commit gets its error answered, and the retry replays', POSTGRES, async (t) => {
  let failures = 2
  const onSend = async (_request, reply, payload) =>
    reply.statusCode < 300 && failures-- > 0 ? Promise.reject(new Error('late')) : payload
  const host = await startApp(t, { route: { onSend } })
  const statuses = [await host.send('key'), await host.send('key'), await host.send('key')].map(({ status }) => status)
  t.strictSame({ statuses, stored: await host.stored() }, { statuses: [500, 500, 200], stored: ONE })
})

t.test("Fastify's own handlerTimeout rolls back", POSTGRES, async (t) => {
  const host = await startApp(t, { route: { handlerTimeout: 300 } })
  host.handler = async () => sleep(600, await addNote(host.pool))
  t.equal((await post(`${host.url}/notes`, 'key')).status, 503)
  await sleep(600)
  t.strictSame(await host.stored(), NOTHING)
})

t.test('app.idempotent takes every route option, and drops none that it is spread over', POSTGRES, async (t) => {
  const refuse = async () => Promise.reject(Object.assign(new Error('no'), { statusCode: 403 }))
  const host = await startHost(t, {
    route: { preValidation: refuse },
    setUp: async (app) =>
      app.post('/spread', { preValidation: refuse, ...app.idempotent({ operation: 'spread', handler: insertNote }) }),
  })
  for (const url of ['/notes', '/spread'])
    t.equal((await inject(host.app, url, { text: '' }, { 'x-user': 'ann' })).statusCode, 403)
})

t.test('a route that cannot have protection never runs', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const options = { pool, scope: () => 'ann' }
  const declare = (app, idempotent: any = { operation: 'pay' }) =>
    app.post('/', { config: { idempotent } }, () => t.fail('ran'))

  const plain = await fastify().register(idempotency, { ...options, pool: new pg.Pool() })
  t.throws(() => declare(plain), /must be a TransactionalPool/)
  const ready = await fastify().register(idempotency, options)
  t.throws(() => declare(ready, true), /operation must be/)
  t.throws(() => declare(ready, { operation: 'pay', isolaton: 'serializable' }), /has the option isolaton/)

  const mistakes = {
    'not awaited': (app) => declare(app.register(idempotency, options) && app),
    'in an earlier scope': (app) => app.register(async (scope) => void declare(scope)).register(idempotency, options),
    'in another scope': (app) =>
      app
        .register(async (scope) => scope.register(idempotency, options))
        .register(async (scope) => void declare(scope)),
  }
  for (const [name, setUp] of Object.entries(mistakes)) {
    const app = fastify()
    setUp(app)
    t.match(await inject(app), { statusCode: 500, body: /before the plugin had loaded/ }, name)
  }
})

t.test('the nearest of two registrations protects a route', POSTGRES, async (t) => {
  const pool = await transactionalPool(t)
  const app = await fastify().register(idempotency, { pool, scope: () => 'outer' })
  await app.register(async (inner) => {
    await inner.register(idempotency, { pool, scope: () => 'inner' })
    inner.post('/', { config: { idempotent: { operation: 'pay' } } }, () => addNote(pool))
  })
  t.equal((await inject(app)).statusCode, 200)
  t.strictSame((await pool.query('SELECT tenant FROM idempotency_keys')).rows, [{ tenant: 'inner' }])
})
