// The same routes, protected and not, under a host that uses much of Fastify's ecosystem.
import { Readable } from 'node:stream'
import { gunzipSync, gzipSync } from 'node:zlib'
import compress from '@fastify/compress'
import cookie from '@fastify/cookie'
import formbody from '@fastify/formbody'
import jwt from '@fastify/jwt'
import multipart from '@fastify/multipart'
import rateLimit from '@fastify/rate-limit'
import swagger from '@fastify/swagger'
import fastify from 'fastify'
import { jsonSchemaTransform, serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod'
import t from 'tap'
import { z } from 'zod'
import { idempotency } from '../../src/plugin/index.ts'
import { POSTGRES } from '../support/database.ts'
import { addNote, notesIn, transactionalPool } from '../support/host.ts'

const STAGES = ['onRequest', 'preParsing', 'preValidation', 'preHandler', 'preSerialization', 'onError', 'onSend']
const CARD = '4242424242424242'

const Text = z.object({ text: z.string().trim().min(1), copies: z.coerce.number().default(1) })
const Note = z.object({ id: z.number(), text: z.string(), card: z.string().optional() })

/** Each route has written `note` by the time that `answer` is called. */
const ROUTES: Record<string, any> = {
  json: {
    schema: { body: Text, querystring: z.object({ tag: z.string().optional() }), response: { 201: Note } },
    answer: (note, reply) =>
      reply
        .code(201)
        .header('location', '/notes/1')
        .send({ ...note, card: CARD, secret: 'x' }),
  },
  echo: { answer: (note, { request }) => ({ ...note, body: request.body }) },
  patch: {
    method: 'PATCH',
    path: '/:id',
    schema: { params: z.object({ id: z.coerce.number() }), body: z.object({ text: z.string().nullable() }) },
    answer: (note, { request }) => ({ note, params: request.params, patch: request.body }),
  },
  empty: { method: 'DELETE', answer: (_note, reply) => reply.code(204).send() },
  large: { answer: (note) => ({ notes: Array(200).fill(note) }) },
  compressed: { answer: (note, reply) => (reply.type('text/plain').compress(`${note.id} `.repeat(2000)), reply) },
  documented: {
    schema: { headers: z.looseObject({ 'idempotency-key': z.string().optional() }) },
    answer: (note) => note,
  },
  csv: { answer: (note, reply) => reply.type('text/csv').send(`id,text\n${note.id},é\n`) },
  bytes: { answer: (note, reply) => reply.type('application/pdf').send(Buffer.from([note.id, 0, 255])) },
  stream: { answer: (note, reply) => reply.type('text/plain').send(Readable.from(['note ', String(note.id)])) },
  login: {
    schema: { body: Text },
    answer: (note, reply) => reply.setCookie('session', 'secret-session').redirect(`/notes/${note.id}`, 303),
  },
  limited: { config: { rateLimit: { max: 0 } }, answer: (note) => note },
  declined: { answer: (_note, reply) => reply.code(402).send({ reason: 'No funds.', card: CARD }) },
  thrown: { answer: () => Promise.reject(Object.assign(new Error('Gone.'), { statusCode: 410 })) },
  misshapen: { schema: { response: { 200: Note } }, answer: () => ({ id: 'one' }) },
}

async function startHost(t, isProtected) {
  const pool = await transactionalPool(t)
  const app: any = fastify().setValidatorCompiler(validatorCompiler).setSerializerCompiler(serializerCompiler)
  t.teardown(() => app.close())
  await app.register(swagger, { openapi: {}, transform: jsonSchemaTransform })
  await app.register(jwt, { secret: 'a secret for tests' })
  await app.register(rateLimit, { max: 1000, timeWindow: '1 hour' })
  await app.register(cookie)
  await app.register(formbody)
  await app.register(multipart, { attachFieldsToBody: 'keyValues' })
  await app.register(idempotency, { pool, scope: (request: any) => request.user.account })
  await app.register(compress)
  app.addContentTypeParser(
    'application/merge-patch+json',
    { parseAs: 'string' },
    app.getDefaultJsonParser('error', 'error'),
  )
  app.setErrorHandler((error, _request, reply) => reply.code(error.statusCode ?? 500).send({ failure: error.message }))

  const stages = []
  const hooks = (owner) => STAGES.map((stage) => [stage, async () => void stages.push(`${owner} ${stage}`)])
  for (const [stage, hook] of hooks('app')) app.addHook(stage, hook)
  app.addHook('onRequest', async (request) => void (await request.jwtVerify()))
  app.addHook('preSerialization', async (_request, _reply, body) => (body.card ? { ...body, card: '…4242' } : body))
  // Applied twice, as to a replay that already has it, this would show.
  app.addHook('onSend', async (_request, _reply, body) => (typeof body === 'string' ? `${body}\n` : body))

  for (const [name, { method = 'POST', path = '', schema, config, answer }] of Object.entries(ROUTES)) {
    app.route({
      method,
      url: `/${name}${path}`,
      schema,
      config: { ...config, ...(isProtected && { idempotent: { operation: name } }) },
      ...Object.fromEntries(hooks('route')),
      handler: async (request, reply) => answer(await addNote(pool, request.body?.text ?? name), reply),
    })
  }
  await app.ready()

  async function send({ method = 'POST', url, payload = undefined, headers = {}, account = 'ann' }) {
    stages.length = 0
    const authorization = `Bearer ${app.jwt.sign({ account })}`
    const response = await app.inject({
      method,
      url,
      payload,
      headers: { authorization, 'idempotency-key': 'key', ...headers },
    })
    const bytes = response.headers['content-encoding'] ? gunzipSync(response.rawPayload) : response.rawPayload
    return {
      status: response.statusCode,
      // A stream is read before the commit, so it leaves with a length instead of in chunks.
      headers: without(
        response.headers,
        'content-length',
        'transfer-encoding',
        'date',
        'x-ratelimit-reset',
        'retry-after',
      ),
      body: bytes.toString('latin1'),
      stages: [...stages],
    }
  }
  return { app, pool, send }
}

const without = (headers, ...names) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)))

const typed = (type, payload) => ({ headers: { 'content-type': type }, payload })
const form = (text) => typed('application/x-www-form-urlencoded', `text=${text}&copies=2`)
const upload = (content, boundary = 'first') =>
  typed(
    `multipart/form-data; boundary=${boundary}`,
    `--${boundary}\r\nContent-Disposition: form-data; name="text"\r\n\r\nhello\r\n` +
      `--${boundary}\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n${content}\r\n--${boundary}--\r\n`,
  )
const GZIP = { 'accept-encoding': 'gzip' }
const hello = { payload: { text: ' hello ' } }

const COMMITTED: Record<string, [number, any]> = {
  'JSON, through zod and a masking hook': [201, { url: '/json?tag=a', ...hello }],
  'a compressed request': [
    201,
    {
      url: '/json',
      payload: gzipSync('{"text":"hello"}'),
      headers: { 'content-type': 'application/json', 'content-encoding': 'gzip' },
    },
  ],
  'a form, answered with a cookie and a redirect': [303, { url: '/login', ...form('hello') }],
  'an upload': [200, { url: '/echo', ...upload('content') }],
  'plain text': [200, { url: '/echo', ...typed('text/plain', 'hello') }],
  'a merge patch': [
    200,
    { method: 'PATCH', url: '/patch/7', ...typed('application/merge-patch+json', '{"text":null}') },
  ],
  'no content': [204, { method: 'DELETE', url: '/empty' }],
  'a response that the host compresses': [200, { url: '/large', headers: GZIP }],
  'a response that the handler compresses': [200, { url: '/compressed', headers: GZIP }],
  'a key that zod describes': [200, { url: '/documented' }],
  CSV: [200, { url: '/csv' }],
  bytes: [200, { url: '/bytes' }],
  'a stream': [200, { url: '/stream' }],
}

const REFUSED: Record<string, [number, any]> = {
  'a bad token': [401, { url: '/json', ...hello, headers: { authorization: 'Bearer a.b.c' } }],
  'a rate limit': [429, { url: '/limited' }],
  'malformed JSON': [400, { url: '/json', ...typed('application/json', '{') }],
  'an unknown media type': [415, { url: '/json', ...typed('text/xml', '<a/>') }],
  'a body that zod refuses': [400, { url: '/json', payload: { text: ' ' } }],
  "the handler's refusal": [402, { url: '/declined' }],
  "the handler's error": [410, { url: '/thrown' }],
  'a response that zod refuses': [500, { url: '/misshapen' }],
}

t.test('under a full host', POSTGRES, async (t) => {
  const [plain, guarded] = [await startHost(t, false), await startHost(t, true)]
  t.beforeEach(() =>
    Promise.all([plain, guarded].map(({ pool }) => pool.query('TRUNCATE notes, idempotency_keys RESTART IDENTITY'))),
  )

  async function sendToBoth(t, status, request) {
    const first = await guarded.send(request)
    t.equal(first.status, status)
    t.strictSame(first, await plain.send(request), 'the same status, headers, body and hooks')
    return first
  }

  for (const [name, [status, request]] of Object.entries(COMMITTED)) {
    await t.test(`${name}: answers as if unprotected, and replays`, async (t) => {
      const first = await sendToBoth(t, status, request)
      const replay = await guarded.send(request)
      const { 'x-ratelimit-remaining': remaining, ...headers } = without(first.headers, 'set-cookie')
      t.strictSame(
        { status: replay.status, headers: replay.headers, body: replay.body },
        {
          status: status === 201 ? 200 : status,
          headers: {
            ...headers,
            'x-ratelimit-remaining': String(Number(remaining) - 1),
            'idempotent-replayed': 'true',
          },
          body: first.body,
        },
      )
      // This keeps the two rate limiters level.
      const written = await notesIn(plain.pool)
      await plain.send(request)
      t.strictSame(await notesIn(guarded.pool), written)
      const { rows } = await guarded.pool.query('SELECT saved::text FROM idempotency_keys saved')
      t.notMatch(rows[0].saved, new RegExp(`${CARD}|secret`))
    })
  }

  for (const [name, [status, request]] of Object.entries(REFUSED)) {
    await t.test(`${name}: answers as if unprotected, and commits nothing`, async (t) => {
      await sendToBoth(t, status, request)
      t.strictSame(await notesIn(guarded.pool), [])
    })
  }

  await t.test('a replay is compressed only for a caller that accepts it', async (t) => {
    const [first, replay] = [
      await guarded.send({ url: '/large', headers: GZIP }),
      await guarded.send({ url: '/large' }),
    ]
    t.strictSame([first.headers['content-encoding'], replay.headers['content-encoding']], ['gzip', undefined])
    t.equal(replay.body, first.body)
  })

  await t.test('a retry is told from a reused key by what its body means', async (t) => {
    const statusOf = async (url, request) => (await guarded.send({ url, ...request })).status
    t.strictSame(
      {
        upload: await statusOf('/echo', upload('content')),
        otherBoundary: await statusOf('/echo', upload('content', 'second')),
        otherFile: await statusOf('/echo', upload('other content')),
        form: await statusOf('/login', form('hello')),
        otherForm: await statusOf('/login', form('goodbye')),
        otherAccount: await statusOf('/login', { ...form('goodbye'), account: 'bob' }),
      },
      { upload: 200, otherBoundary: 200, otherFile: 422, form: 303, otherForm: 422, otherAccount: 303 },
    )
    t.strictSame(await notesIn(guarded.pool), ['hello', 'hello', 'goodbye'])
  })

  await t.test('a replay needs a good token', async (t) => {
    await guarded.send({ url: '/csv' })
    t.equal((await guarded.send({ url: '/csv', headers: { authorization: 'Bearer a.b.c' } })).status, 401)
  })

  await t.test("the OpenAPI document keeps zod's schemas, and tells of the key", async (t) => {
    const [ours, theirs] = [guarded, plain].map(({ app }) => app.swagger().paths['/json'].post)
    t.strictSame([ours.requestBody, ours.responses[201]], [theirs.requestBody, theirs.responses[201]])
    t.match(JSON.stringify(ours), 'Idempotency-Key')
    t.hasStrict(guarded.app.swagger().paths['/documented'].post.parameters, [{ in: 'header', name: 'idempotency-key' }])
  })
})
