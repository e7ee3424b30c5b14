import { randomUUID } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import cors from '@fastify/cors'
import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify'
import { INTERNAL_ERROR, NOT_FOUND } from '../orders/problems.ts'
import { asProblem, MALFORMED_REQUEST, pathOf, Problem, RETRY_ADVICE, sendProblem } from '../plugin/problem.ts'
import { CONNECTION_OPTIONS, serveInTurn } from './connections.ts'
import { logOptions, type LogOutput } from './log.ts'
import type { Settings } from './settings.ts'

const REQUEST_ID = /^[\x20-\x7e]{1,128}$/

/** A Fastify server with this service's limits, logs, request ids, CORS rules and error format. */
export async function createServer(settings: Settings, logOutput: LogOutput): Promise<FastifyInstance> {
  const app = fastify({
    ...CONNECTION_OPTIONS,
    ...logOptions(settings.LOG_LEVEL, logOutput),
    genReqId: requestIdOf,
    // The routes that take a body have a limit of their own, so this is for those that do not exist.
    bodyLimit: 1024,
    // A request that arrives while draining is served.
    return503OnClosing: false,
    frameworkErrors: handleError,
  })
  // Node would answer an unknown Expect header itself, and not as a problem.
  app.server.on('checkExpectation', (request, response) => app.routing(request, response))
  app.setErrorHandler(handleError)
  app.setNotFoundHandler(handleNotFound)
  serveInTurn(app)
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('x-request-id', request.id)
    done()
  })
  if (settings.CORS_ORIGINS.length > 0) await allowOrigins(app, settings.CORS_ORIGINS)
  return app
}

function requestIdOf({ headers }: IncomingMessage): string {
  const sent = headers['x-request-id']
  return typeof sent === 'string' && REQUEST_ID.test(sent) ? sent : randomUUID()
}

async function allowOrigins(app: FastifyInstance, origins: string[]): Promise<void> {
  // As a browser writes them: in lower case, with no default port or slash.
  const allowed = origins.map((origin) => new URL(origin).origin)
  await app.register(cors, {
    // Given the list itself, the plugin would send some CORS headers to every origin.
    origin: (origin, done) => done(null, allowed.includes(origin ?? '')),
    methods: ['GET', 'POST'],
    allowedHeaders: ['Authorization', 'Content-Type', 'Idempotency-Key', 'Prefer', 'X-Request-Id'],
    exposedHeaders: ['Idempotent-Mismatch', 'Idempotent-Replayed', 'Location', 'Retry-After', 'X-Request-Id'],
    // Its refusal of an incomplete preflight is plain text, and every error here is a problem.
    strictPreflight: false,
  })
}

function handleNotFound({ method, url }: FastifyRequest, reply: FastifyReply): void {
  sendProblem(
    reply,
    new Problem(NOT_FOUND, `Nothing answers ${method} ${pathOf(url)}. The routes are listed at /docs.`),
  )
}

/** Answers every error as a problem, Fastify's own included. */
function handleError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  // Errors in the URL come before the hook that sets this.
  reply.header('x-request-id', request.id)
  const problem = asProblem(error)
  if (problem) return sendProblem(reply, problem, error)
  if (error.code === 'FST_ERR_BAD_URL') {
    return sendProblem(reply, new Problem(MALFORMED_REQUEST, 'The URL cannot be decoded. Percent-encode it as UTF-8.'))
  }
  // What else Fastify refuses is a body for an unknown route, an overlong id, or a bad path under /docs.
  if (error.statusCode !== undefined && error.statusCode < 500) return handleNotFound(request, reply)
  sendProblem(reply, new Problem(INTERNAL_ERROR, `The fault is ours, and it is logged. ${RETRY_ADVICE}`), error)
}
