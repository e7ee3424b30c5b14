import { randomUUID } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import fastify, { LogController, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify'
import { handleClientError, handleError, handleNotFound } from './errors.js'

const BODY_LIMIT_BYTES = 64 * 1024
const REQUEST_ARRIVAL_MS = 10_000
// Longer than a gateway's 60 s, so that the gateway never sends on a connection that we are closing.
const KEEP_ALIVE_MS = 72_000
const SLOW_REQUEST_MS = 1000
const REQUEST_ID = /^[\x20-\x7e]{1,128}$/

/** A line for every request costs a third of the throughput, so `info` has only the slow ones. */
class QuietLog extends LogController {
  override incomingRequest(): void {}

  override requestCompleted(_error: unknown, { id, method, url, log }: FastifyRequest, reply: FastifyReply): void {
    const line = { request_id: id, method, url, status: reply.statusCode, duration_ms: Math.round(reply.elapsedTime) }
    if (line.duration_ms >= SLOW_REQUEST_MS) log.info(line, 'Slow request')
    else log.debug(line, 'Request')
  }
}

function requestIdOf({ headers }: IncomingMessage): string {
  const sent = headers['x-request-id']
  return typeof sent === 'string' && REQUEST_ID.test(sent) ? sent : randomUUID()
}

/** A Fastify server with this service's limits, logs, request ids and error format. */
export function createServer(logLevel: string): FastifyInstance {
  const app = fastify({
    logger: { level: logLevel },
    logController: new QuietLog(),
    // Each line names its request, which is cheaper than a child logger for every request.
    childLoggerFactory: (logger) => logger,
    genReqId: requestIdOf,
    bodyLimit: BODY_LIMIT_BYTES,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: REQUEST_ARRIVAL_MS,
    http: { headersTimeout: REQUEST_ARRIVAL_MS, connectionsCheckingInterval: 1000, requireHostHeader: false },
    // A request that arrives while draining is served.
    return503OnClosing: false,
    frameworkErrors: handleError,
    clientErrorHandler: handleClientError,
  })
  // Node would answer an unknown Expect header itself, and not as a problem.
  app.server.on('checkExpectation', (request, response) => app.routing(request, response))
  app.setErrorHandler(handleError)
  app.setNotFoundHandler(handleNotFound)
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('x-request-id', request.id)
    done()
  })
  return app
}
