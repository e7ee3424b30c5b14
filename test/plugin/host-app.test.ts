import { AsyncLocalStorage } from 'node:async_hooks'
import swagger from '@fastify/swagger'
// A host may have either TypeBox. The shared routes use version 1, so these use 0.34.
import { Type } from '@sinclair/typebox'
import fastify from 'fastify'
import t from 'tap'
import { idempotency } from '../../src/plugin/index.ts'
import { POSTGRES } from '../support/database.ts'
import { insertNote, NewNote, Note, startHost } from '../support/host.ts'
import { post, times, verdict } from '../support/http.ts'

const schema = { body: NewNote, response: { 201: Note } }
const host = await startHost(t, {
  async setUp(app) {
    await app.register(swagger, { openapi: { openapi: '3.1.0' } })
    app.addSchema({ $id: 'Email', type: 'string', format: 'email' })
    app.post('/plain', { schema: { body: NewNote } }, (request) => request.body)
    const protect = (path, options) =>
      app.post(path, app.idempotent({ operation: path, schema, handler: insertNote, ...options }))
    protect('/memos', {})
    protect('/folders/:name/notes', {})
    protect('/any', {
      schema: { body: Type.Any(), response: { 204: Type.Null() } },
      handler: async () => ({ status: 204 }),
    })
    protect('/mail', {
      schema: {
        body: Type.Object({ to: Type.Ref('Email') }),
        querystring: Type.Object({ priority: Type.Integer({ default: 3 }) }),
        headers: Type.Object({ 'X-Region': Type.String() }),
        response: { 202: Type.Object({ priority: Type.Integer(), type: Type.String() }) },
      },
      handler: async ({ query, headers }) => ({
        status: 202,
        body: { ...query, type: headers['content-type'], secret: 'not in the schema' },
        headers: { 'X-Ticket': '7' },
      }),
    })
  },
})
const postAs = (user, path, key, body: unknown = { text: 'hi' }, headers = {}) =>
  post(host.url + path, key, body, { 'x-user': user, ...headers })

t.test('one key runs once for each scope, route and path parameter, and nothing crosses over', async (t) => {
  const places = [
    ['ann', '/notes'],
    ['bob', '/notes'],
    ["o'\\", '/notes'],
    ['ann', '/memos'],
    ['ann', '/folders/a/notes'],
    ['ann', '/folders/%00/notes'],
  ]
  const sendAll = () =>
    times(places.length, (index) =>
      postAs(...(places[index] as [string, string]), 'one key', { text: `text ${index}` }),
    )
  const [first, again] = [await sendAll(), await sendAll()]
  t.strictSame(
    first.map(({ status, body }) => [status, body.text]),
    places.map((_, index) => [201, `text ${index}`]),
  )
  t.strictSame(
    again.map(({ status, text }) => [status, text]),
    first.map(({ text }) => [200, text]),
  )
})

t.test('an unauthenticated retry gets no replay', async (t) => {
  await host.send('mine')
  t.match(await host.send('mine', undefined, { 'x-user': undefined }), { status: 401, text: /hostError/ })
})

t.test('a missing or empty scope is an error, never a shared scope', async (t) => {
  for (const scope of [undefined, null, '', ' ', 7, {}, '\ud800']) {
    const app = fastify()
    await app.register(idempotency, { pool: host.pool, scope: () => scope as string })
    app.post('/', app.idempotent({ operation: 'any', schema, handler: async () => t.fail('ran') as never }))
    const response = await app.inject({
      method: 'POST',
      url: '/',
      headers: { 'idempotency-key': 'k' },
      body: { text: '' },
    })
    t.match([response.statusCode, response.body], [500, /scope\(request\) must be/])
  }
})

t.test('mistakes in setting up are refused at once', async (t) => {
  await t.rejects(async () => fastify().register(idempotency, { pool: host.pool } as any), /scope/)
  const app = await fastify().register(idempotency, { pool: host.pool, scope: () => 'a' })
  const route = (operation) => app.idempotent({ operation, schema, handler: insertNote as any })
  for (const option of [
    { isolation: 'strong' },
    { commitOn: 402 },
    { key: 'id' },
    { required: 'no' },
    { responseLimit: -1 },
    { timeout: 0 },
    { timeout: Infinity },
    { onMismatch: 'refuse' },
  ]) {
    t.throws(
      () => app.idempotent({ operation: 'a', schema, handler: insertNote, ...option } as any),
      new RegExp(Object.keys(option)[0]),
    )
  }
  t.throws(() => route(undefined), /operation must be/)
  app.post('/a', route('same'))
  t.throws(() => app.post('/b', route('same')), /two routes have the operation same/)
  t.throws(() => app.route({ method: ['PUT', 'POST'], url: '/c', ...route('both') }), /must have one method/)
})

t.test('a mismatch is refused by default', async (t) => {
  await host.send('reused')
  t.equal(verdict(await host.send('reused', { text: 'other' })), '422 idempotency-key-reused')
})

t.test('a replay keeps a status other than 201, and the headers', async (t) => {
  const mail = (query, body = { to: 'a@b.example' }, headers: object = { 'x-region': 'eu' }) =>
    postAs('ann', `/mail${query}`, 'mail', body, headers)
  t.match(await mail('', { to: 'nobody' }), { status: 400, text: /hostError.*body\/to/ })
  t.match(await mail('', undefined, {}), { status: 400, text: /hostError.*x-region/ })
  const expected = { status: 202, text: '{"priority":3,"type":"application/json"}', headers: { 'x-ticket': '7' } }
  t.hasStrict(await mail(''), expected)
  t.hasStrict(await mail(''), { ...expected, headers: { 'x-ticket': '7', 'idempotent-replayed': 'true' } })
  t.equal(verdict(await mail('?priority=1')), '422 idempotency-key-reused')
  for (const replayed of [undefined, 'true']) {
    const { status, headers } = await postAs('ann', '/any', 'empty')
    t.strictSame([status, headers['idempotent-replayed']], [204, replayed])
  }
})

t.test('a schema that allows anything still gets no poisoned or bottomless body', async (t) => {
  t.equal((await postAs('ann', '/any', 'k', '{"a":{"__proto__":{}}}')).status, 400)
  t.equal(verdict(await postAs('ann', '/any', 'k', '['.repeat(30_000) + ']'.repeat(30_000))), '400 malformed-request')
})

t.test("protected and other routes keep Fastify's ways", async (t) => {
  const loose = { text: 'a', copies: '2', extra: 1 }
  t.strictSame((await postAs('ann', '/plain', undefined, loose)).body, { text: 'a', copies: 2 })
  t.match(await postAs('ann', '/plain', undefined, '{'), { status: 400, text: /hostError/ })
  t.equal((await host.send('loose', loose)).status, 201)
  t.match(await host.send('cut', '{'), { status: 400, text: /hostError/ })
})

t.test("the host's OpenAPI document shows the protocol on protected routes alone", async (t) => {
  const { paths } = (host.app as any).swagger()
  const { operationId, parameters, responses } = paths['/notes'].post
  t.equal(operationId, 'createNote')
  t.hasStrict(parameters[0], { name: 'Idempotency-Key', in: 'header', required: true })
  t.strictSame(Object.keys(responses), ['200', '201', '402', '409', '422', '503'])
  t.strictSame(responses[200].content, responses[201].content)
  t.ok(responses[200].headers['Idempotent-Replayed'])
  t.strictSame(
    paths['/mail'].post.parameters.map(({ name }) => name),
    ['priority', 'X-Region', 'Idempotency-Key', 'Prefer'],
  )
  t.notMatch(JSON.stringify(paths['/plain']), /Idempot/)
  t.notMatch(JSON.stringify((host.app as any).swagger()), /order/i)
})

t.test('one operation is refused in two scopes of an app, too', async (t) => {
  const app = fastify()
  for (const prefix of ['/payouts', '/refunds']) {
    const routes = async (scoped) => {
      await scoped.register(idempotency, { pool: host.pool, scope: () => 'a' })
      scoped.post('/', scoped.idempotent({ operation: 'create', schema, handler: insertNote }))
    }
    app.register(routes, { prefix })
  }
  await t.rejects(async () => app.ready(), /two routes have the operation create/)
})

for (const batch of [false, true]) {
  t.test(
    `hooks and the handler run in their own request's async context${batch ? ', in a batch too' : ''}`,
    async (t) => {
      const user = new AsyncLocalStorage()
      const busy = await startHost(t, {
        route: { batch, preHandler: async (request) => void (request.body.text = user.getStore()) },
        setUp: async (app) =>
          app.addHook('onRequest', (request, _reply, done) => user.run(request.headers['x-user'], done)),
      })
      busy.handler = ({ body }, tx) => insertNote({ body: { text: `${body.text} ${user.getStore()}` } }, tx)
      const responses = await times(40, (index) =>
        busy.send('key', undefined, { 'x-user': `u${index}`, expect: '100-continue' }),
      )
      t.strictSame(
        responses.filter(({ body }, index) => body.text !== `u${index} u${index}`),
        [],
      )
    },
  )
}

t.test("what a hook adds to a request is no part of the key's scope or input", async (t) => {
  let visits = 0
  const enrich = async (request) => {
    request.params.account = { visits: visits++, describe() {} }
    if (request.body) request.body.receivedAt = visits
  }
  const hooks = [
    { route: { preHandler: enrich } },
    { route: { onRequest: enrich } },
    { setUp: async (app) => app.addHook('preValidation', enrich) },
  ]
  for (const options of hooks) {
    const enriched = await startHost(t, options)
    t.strictSame([(await enriched.send('key')).status, (await enriched.send('key')).status], [201, 200])
  }
})

t.test('a handler sees the headers as they were sent, and a 2xx schema filters its body', async (t) => {
  const filtered = await startHost(t, { route: { schema: { body: NewNote, response: { '2xx': Note } } } })
  filtered.handler = async ({ headers }) => ({
    status: 201,
    body: { id: 1, text: Object.keys(headers).sort().join(), hash: 'secret' },
  })
  t.strictSame((await filtered.send('key')).body, {
    id: 1,
    text: 'connection,content-length,content-type,host,idempotency-key,x-user',
  })
})

t.test('a pool that parses no types still replays', POSTGRES, async (t) => {
  const raw = await startHost(t, { poolConfig: { types: { getTypeParser: () => String } } })
  t.strictSame([(await raw.send('key')).status, (await raw.send('key')).status, raw.runs], [201, 200, 1])
})
