import { Type } from '@sinclair/typebox'
import fastify from 'fastify'
import { idempotency } from '../../src/plugin/index.js'
import { anyPool } from './database.js'
import { post } from './http.js'

export const NewNote = Type.Object(
  { text: Type.String(), copies: Type.Optional(Type.Integer()) },
  { additionalProperties: false },
)
export const Note = Type.Object({ id: Type.Integer(), text: Type.String() })

export async function insertNote(request, tx) {
  const { rows } = await tx.query('INSERT INTO notes (text) VALUES ($1) RETURNING *', [request.body.text])
  return { status: 201, body: rows[0], headers: { Location: `/notes/${rows[0].id}` } }
}

export const afterWriting = (then) => async (request, tx) => then(await insertNote(request, tx), tx)
export const fail = () => Promise.reject(new Error('boom'))

/** Someone else's Fastify app: its own table, authentication in a late hook, and its own error format. */
export async function startHost(t, { route = {}, pool = undefined, poolConfig = {}, setUp = async (_app) => {} } = {}) {
  pool ??= await anyPool(t, poolConfig)
  await pool.query('CREATE TABLE IF NOT EXISTS notes (id serial PRIMARY KEY, text text NOT NULL)')
  const app = fastify({ bodyLimit: 64 * 1024, forceCloseConnections: true })
  t.teardown(() => app.close())
  app.setErrorHandler((error: any, _request, reply) =>
    reply.code(error.statusCode ?? 500).send({ hostError: error.message }),
  )
  app.addHook('preHandler', async (request) => {
    if (request.headers['x-user'] === undefined) throw Object.assign(new Error('Who are you?'), { statusCode: 401 })
  })
  await app.register(idempotency, { pool, scope: (request) => request.headers['x-user'] as string })
  await setUp(app)

  const host = {
    app,
    pool,
    url: '',
    runs: 0,
    /** Tests replace this. */
    handler: insertNote as any,
    send: (key, body: unknown = { text: 'hello' }, headers = {}, options = {}) =>
      post(`${host.url}/notes`, key, body, { 'x-user': 'ann', ...headers }, options),
    /** How many notes and keys are stored. */
    stored: async () =>
      (
        await pool.query(
          'SELECT ARRAY[(SELECT count(*) FROM notes), (SELECT count(*) FROM idempotency_keys)]::int[] AS n',
        )
      ).rows[0].n,
  }
  const schema = { body: NewNote, response: { 201: Note, 402: Type.Object({ reason: Type.String() }) } }
  const handler = (request, tx) => (host.runs++, host.handler(request, tx))
  app.post('/notes', app.idempotent({ operation: 'createNote', schema, handler, ...route }))
  host.url = await app.listen({ host: '127.0.0.1', port: 0 })
  return host
}
