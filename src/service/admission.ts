import type { FastifyInstance } from 'fastify'
import { Problem, RETRY_ADVICE, UNAVAILABLE } from '../plugin/problem.js'

declare module 'fastify' {
  interface FastifyRequest {
    admitted: boolean
  }
}

export const MOST_OPEN_REQUESTS = 1024

/**
 * Answers 503 at once while too many requests of `app` are open. This one limit bounds every queue
 * behind it: half-read bodies, the next batch, retries that wait for a key, and waits for the pool.
 * A request counts until it is answered, even if its caller has gone. Returns a reader of the count.
 */
export function limitOpenRequests(app: FastifyInstance): () => number {
  let open = 0
  app.decorateRequest('admitted', false)
  app.addHook('onRequest', (request, _reply, done) => {
    if (open >= MOST_OPEN_REQUESTS) return done(new Problem(UNAVAILABLE, `The queue is full. ${RETRY_ADVICE}`))
    open++
    request.admitted = true
    done()
  })
  app.addHook('onSend', (request, _reply, _payload, done) => {
    if (request.admitted) open--
    request.admitted = false
    done()
  })
  return () => open
}
