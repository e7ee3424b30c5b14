import { randomUUID } from 'node:crypto'
import type { Socket } from 'node:net'
import type { ConnectionError, FastifyError, FastifyReply, FastifyRequest } from 'fastify'
import {
  asProblem,
  MALFORMED_REQUEST,
  Problem,
  PROBLEM_MEDIA_TYPE,
  RETRY_ADVICE,
  sendProblem,
} from '../plugin/problem.js'
import { INTERNAL_ERROR, NOT_FOUND } from '../orders/problems.js'

const noSuchRoute = ({ method, url }: FastifyRequest): Problem =>
  new Problem(NOT_FOUND, `Nothing answers ${method} ${url}. The routes are listed at /docs.`)

export function handleNotFound(request: FastifyRequest, reply: FastifyReply): void {
  sendProblem(reply, noSuchRoute(request))
}

/** Answers every error as a problem, Fastify's own included. */
export function handleError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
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

const UNREADABLE: Record<string, string> = {
  ERR_HTTP_REQUEST_TIMEOUT: 'The request did not arrive in time. Send it again without pausing.',
  HPE_HEADER_OVERFLOW: 'The URL and headers are too large. Send fewer or shorter ones.',
}

/** Answers a message that Node could not read as HTTP, for which there is no request or reply. */
export function handleClientError(this: Pick<FastifyRequest, 'log'>, error: ConnectionError, socket: Socket): void {
  if (socket.writable) {
    const id = randomUUID()
    const detail = UNREADABLE[error.code] ?? 'The message is not valid HTTP/1.1. Check its request line and headers.'
    const problem = new Problem(MALFORMED_REQUEST, detail)
    const body = problem.serialize(id)
    this.log.info({ request_id: id, status: 400, code: problem.code }, detail)
    socket.write(
      `HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: ${PROBLEM_MEDIA_TYPE}\r\n` +
        `content-length: ${Buffer.byteLength(body)}\r\nx-request-id: ${id}\r\n\r\n${body}`,
    )
  }
  socket.destroy()
}
