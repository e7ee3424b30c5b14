import { Idempotency } from '@node-idempotency/core'
import { RedisStorageAdapter } from '@node-idempotency/storage-adapter-redis'
import fastify, { type FastifyReply, type FastifyRequest } from 'fastify'

export type Work = (request: FastifyRequest) => Promise<object>
export type Handler = (request: FastifyRequest, reply: FastifyReply) => Promise<unknown>

export const POOL = { connectionString: process.env.DATABASE_URL, max: 10 }

// Fastify's usual validation, and no logging, authentication or metrics: all less than the service does.
export const app = fastify({ ajv: { customOptions: { strictSchema: false } } })

export const tenantOf = (request: FastifyRequest): string => String(request.headers['x-tenant-id'])
export const keyOf = (request: FastifyRequest): string => String(request.headers['idempotency-key'])

/** Returns a function that puts `@node-idempotency/core` on Redis around some work. */
export async function connectRedisPeer(): Promise<(work: Work) => Handler> {
  const storage = new RedisStorageAdapter({ url: process.env.REDIS_URL })
  await storage.connect()
  const keys = new Idempotency(storage, { enforceIdempotency: true })
  return (work) => async (request, reply) => {
    const { headers, method, url } = request
    const call = { headers, method, path: `/${tenantOf(request)}${url}`, body: request.body as Record<string, unknown> }
    const saved = await keys.onRequest(call)
    if (saved) return saved.body
    const body = await work(request)
    await keys.onResponse(call, { body, additional: { status: 201 } })
    reply.code(201)
    return body
  }
}

/** Sets up the variant that the command line names, and listens. */
export async function serve(variants: Record<string, () => unknown>): Promise<void> {
  await variants[process.argv[2] ?? '']?.()
  console.log(`listening at ${await app.listen({ host: '127.0.0.1', port: 0 })}`)
}
