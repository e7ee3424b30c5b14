import type { FastifyReply } from 'fastify'
import { Conflict, KeyReused } from '../once/errors.ts'
import { DatabaseUnavailable } from '../postgres/errors.ts'

export const PROBLEM_MEDIA_TYPE = 'application/problem+json'

export interface ProblemKind {
  code: string
  status: number
  title: string
  retryAfterSeconds?: number
}

/** An error that the caller is meant to read (RFC 9457). `detail` names the cause and the fix. */
export class Problem extends Error {
  readonly kind: ProblemKind
  readonly extensions: object
  readonly code: string

  constructor(kind: ProblemKind, detail: string, extensions: object = {}) {
    super(detail)
    this.kind = kind
    this.extensions = extensions
    this.code = kind.code
  }

  serialize(requestId: string): string {
    const { code, title, status } = this.kind
    const type = `urn:idempotent-orders:problem:${code}`
    return JSON.stringify({
      type,
      title,
      status,
      detail: this.message,
      code,
      request_id: requestId,
      ...this.extensions,
    })
  }
}

export const MALFORMED_REQUEST: ProblemKind = {
  code: 'malformed-request',
  status: 400,
  title: 'The request cannot be read',
}
export const CONFLICT: ProblemKind = {
  code: 'conflict',
  status: 409,
  title: 'Another transaction holds this key',
  retryAfterSeconds: 1,
}
export const MISSING_KEY: ProblemKind = {
  code: 'missing-idempotency-key',
  status: 422,
  title: 'The Idempotency-Key header is missing',
}
export const INVALID_KEY: ProblemKind = {
  code: 'invalid-idempotency-key',
  status: 422,
  title: 'The Idempotency-Key header is invalid',
}
export const KEY_REUSED: ProblemKind = {
  code: 'idempotency-key-reused',
  status: 422,
  title: 'The key was used for a different request',
}
export const UNAVAILABLE: ProblemKind = {
  code: 'unavailable',
  status: 503,
  title: 'The service is unavailable',
  retryAfterSeconds: 1,
}

/** For the problems that leave the outcome unknown. */
export const RETRY_ADVICE = 'Send the same request again, with the same Idempotency-Key if it has one.'

/** The problem that an expected error stands for. */
export function asProblem(error: unknown): Problem | undefined {
  if (error instanceof Problem) return error
  if (error instanceof KeyReused) return new Problem(KEY_REUSED, error.message)
  if (error instanceof Conflict) return new Problem(CONFLICT, `${error.message} ${RETRY_ADVICE}`)
  if (!(error instanceof DatabaseUnavailable)) return undefined
  return new Problem(UNAVAILABLE, `The database is down, or the work did not finish in time. ${RETRY_ADVICE}`)
}

/** For logs. A query string may hold personal data, such as an e-mail address that is used as a reference. */
export const pathOf = (url: string): string | undefined => url.split('?', 1)[0]

/** Logs the problem, sets its status and headers, and returns its body. The `cause` goes to the log alone. */
export function answerProblem(reply: FastifyReply, problem: Problem, cause: unknown = problem): string {
  const { id, method, url } = reply.request
  const { status, code, retryAfterSeconds } = problem.kind
  const line = { request_id: id, method, url: pathOf(url), status, code }
  // So may the detail of a 4xx, which can quote the request.
  if (status < 500) reply.log.info(line, problem.kind.title)
  else reply.log.error({ ...line, err: cause === problem ? undefined : cause }, problem.message)
  if (retryAfterSeconds) reply.header('retry-after', retryAfterSeconds)
  reply.code(status).type(`${PROBLEM_MEDIA_TYPE}; charset=utf-8`)
  return problem.serialize(id)
}

export function sendProblem(reply: FastifyReply, problem: Problem, cause?: unknown): void {
  reply.send(answerProblem(reply, problem, cause))
}
