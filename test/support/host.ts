import { Type } from 'typebox'
import fastify from 'fastify'
import { idempotency, migration, TransactionalPool } from '../../src/plugin/index.ts'
import { anyPool, emptyDatabase } from './database.ts'
import { post } from './http.ts'

export const NOTES = 'CREATE TABLE IF NOT EXISTS notes (id serial PRIMARY KEY, text text NOT NULL)'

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
export async function startHost(
  t,
  { route = {}, pool = undefined, migrate = true, poolConfig = {}, appOptions = {}, setUp = async (_app) => {} } = {},
) {
  pool ??= await anyPool(t, poolConfig)
  if (migrate) await pool.query(migration + NOTES)
  const app = fastify({ bodyLimit: 64 * 1024, forceCloseConnections: true, ...appOptions })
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
    stored: () => stored(pool),
  }
  const schema = { body: NewNote, response: { 201: Note, 402: Type.Object({ reason: Type.String() }) } }
  const handler = (request, tx) => (host.runs++, host.handler(request, tx))
  app.post('/notes', app.idempotent({ operation: 'createNote', schema, handler, ...route }))
  host.url = await app.listen({ host: '127.0.0.1', port: 0 })
  return host
}

export async function stored(pool) {
  const { rows } = await pool.query(
    'SELECT (SELECT count(*) FROM notes) AS notes, (SELECT count(*) FROM idempotency_keys) AS keys',
  )
  return { notes: Number(rows[0].notes), keys: Number(rows[0].keys) }
}

export const NOTHING = { notes: 0, keys: 0 }
export const ONE = { notes: 1, keys: 1 }

export const addNote = async (db, text = 'hello') =>
  (await db.query('INSERT INTO notes (text) VALUES ($1) RETURNING *', [text])).rows[0]
export const notesIn = async (pool) =>
  (await pool.query('SELECT text FROM notes ORDER BY id')).rows.map(({ text }) => text)

/** A pool on a database with the key table and `notes`. Without a `connectionString`, the database is a new one. */
export async function transactionalPool(t, config = {}) {
  const connectionString = config['connectionString'] ?? (await emptyDatabase())
  const pool = new TransactionalPool({ connectionString, ...config }).on('error', () => {})
  t.teardown(() => pool.end())
  await pool.query(migration + NOTES)
  return Object.assign(pool, { url: connectionString })
}

/** An app with one ordinary route, protected through its `config`. Tests set `handler`. */
export async function startApp(
  t,
  { pool = undefined, idempotent = {}, route = {}, url = '/notes', appOptions = {}, setUp = async (_app) => {} } = {},
) {
  pool ??= await transactionalPool(t)
  const app = fastify({ forceCloseConnections: true, ...appOptions })
  t.teardown(() => app.close())
  await setUp(app)
  await app.register(idempotency, { pool, scope: (request) => (request.headers['x-user'] as string) ?? 'ann' })
  const host = {
    app,
    pool,
    url: '',
    runs: 0,
    handler: (() => addNote(pool)) as any,
    send: (key, body: unknown = { text: 'hello' }, { path = url, headers = {} } = {}) =>
      post(host.url + path, key, body, headers),
    stored: () => stored(pool),
  }
  const config = { idempotent: { operation: 'createNote', ...idempotent } }
  app.post(url, { ...route, config }, (request, reply) => (host.runs++, host.handler(request, reply)))
  host.url = await app.listen({ host: '127.0.0.1', port: 0 })
  return host
}

export function gate() {
  const { promise, resolve: open } = Promise.withResolvers()
  return Object.assign(promise, { open })
}
