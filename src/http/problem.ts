import type { FastifyReply } from 'fastify'
import { DatabaseUnavailable } from '../postgres/errors.js'

export const PROBLEM_MEDIA_TYPE = 'application/problem+json'

export const PROBLEMS = {
  'malformed-request': { status: 400, title: 'The request cannot be read' },
  unauthorized: { status: 401, title: 'The caller is not authenticated' },
  'not-found': { status: 404, title: 'There is no such resource' },
  conflict: { status: 409, title: 'Another transaction holds this key', retryAfterSeconds: 1 },
  'order-closed': { status: 409, title: 'The order is no longer pending' },
  'payload-too-large': { status: 413, title: 'The body is too large' },
  'unsupported-media-type': { status: 415, title: 'The body is not application/json' },
  'missing-idempotency-key': { status: 422, title: 'The Idempotency-Key header is missing' },
  'invalid-idempotency-key': { status: 422, title: 'The Idempotency-Key header is invalid' },
  'idempotency-key-reused': { status: 422, title: 'The key was used for a different request' },
  'validation-failed': { status: 422, title: 'The request has invalid fields' },
  'internal-error': { status: 500, title: 'The server failed' },
  unavailable: { status: 503, title: 'The service is unavailable', retryAfterSeconds: 1 },
} satisfies Record<string, { status: number; title: string; retryAfterSeconds?: number }>

export type ProblemCode = keyof typeof PROBLEMS

/** An error that the caller is meant to read (RFC 9457). `detail` names the cause and the fix. */
export class Problem extends Error {
  constructor(
    readonly code: ProblemCode,
    detail: string,
    readonly extensions: object = {},
  ) {
    super(detail)
  }

  serialize(requestId: string): string {
    const { code, message: detail } = this
    const { title, status } = PROBLEMS[code]
    const type = `urn:idempotent-orders:problem:${code}`
    return JSON.stringify({ type, title, status, detail, code, request_id: requestId, ...this.extensions })
  }
}

/** For the problems that leave the outcome unknown. */
export const RETRY_ADVICE = 'Send the same request again, with the same Idempotency-Key if it has one.'

/** The problem that an expected error stands for. */
export function asProblem(error: unknown): Problem | undefined {
  if (error instanceof Problem) return error
  if (!(error instanceof DatabaseUnavailable)) return undefined
  return new Problem('unavailable', `The database is down, or the work did not finish in time. ${RETRY_ADVICE}`)
}

/** Sends the problem and logs it. The `cause` goes to the log alone. */
export function sendProblem(reply: FastifyReply, problem: Problem, cause: unknown = problem): void {
  const { id, method, url } = reply.request
  const kind = PROBLEMS[problem.code]
  reply.log[kind.status >= 500 ? 'error' : 'info'](
    {
      request_id: id,
      method,
      url,
      status: kind.status,
      code: problem.code,
      err: cause === problem ? undefined : cause,
    },
    problem.message,
  )
  if ('retryAfterSeconds' in kind) reply.header('retry-after', kind.retryAfterSeconds)
  reply.code(kind.status).type(PROBLEM_MEDIA_TYPE).send(problem.serialize(id))
}
