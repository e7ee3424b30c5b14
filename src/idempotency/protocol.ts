import { isDeepStrictEqual } from 'node:util'
import type { FastifyReply, FastifyRequest } from 'fastify'
import { bodyProblem } from '../http/json-body.js'
import { Problem } from '../http/problem.js'
import { deadlineIn } from '../postgres/connection.js'
import { parseKey } from './key.js'
import { Settler } from './settle.js'
import type { KeyStore, SerializedResponse } from './store.js'

/** A replay whose input differs is a `mismatch`, whether it is then served or refused. */
export type Outcome = 'created' | 'replayed' | 'mismatch' | 'conflict'

export interface ProtocolOptions {
  operation: string
  onMismatch: 'reject' | 'replay'
  onOutcome?: (outcome: Outcome, operation: string, request: FastifyRequest) => void
}

const PREFERS_STRICT = /(^|,)\s*handling\s*=\s*"?strict"?\s*($|[,;])/i

/** The route handler that turns a key's result into an answer, for any store. */
export function protocolHandler<Input>(
  store: KeyStore<Input>,
  { operation, onMismatch, onOutcome }: ProtocolOptions,
): (request: FastifyRequest, reply: FastifyReply) => Promise<string> {
  const settler = new Settler(store)

  return async (request, reply) => {
    const { tenant, path } = store.scopeOf(request)
    const key = parseKey(request.headers['idempotency-key'])
    const read = bodyProblem(request) ?? (request.validationError as Problem | undefined) ?? store.inputOf(request)
    const input = read instanceof Problem ? undefined : read
    const job = { tenant, path, key, deadline: deadlineIn(store.timeoutMs), request, reply, input }

    const result = await settler.settle(job).catch((error: unknown) => {
      if (error instanceof Problem && error.code === 'conflict') onOutcome?.('conflict', operation, request)
      throw error
    })
    // Bad input is raised only now that the key is known to be new.
    if (!result) throw read as Problem
    const { kind, response } = result
    if (kind === 'created') onOutcome?.('created', operation, request)
    if (kind !== 'found') return answer(reply, response.status, response)

    const mismatch = !isDeepStrictEqual(input, result.input)
    onOutcome?.(mismatch ? 'mismatch' : 'replayed', operation, request)
    if (mismatch) {
      if (onMismatch === 'reject' || PREFERS_STRICT.test(String(request.headers.prefer))) refuseReuse(reply, response)
      reply.header('idempotent-mismatch', 'true')
    }
    reply.header('idempotent-replayed', 'true')
    return answer(reply, response.status === 201 ? 200 : response.status, response)
  }
}

function answer(reply: FastifyReply, status: number, { headers, body }: SerializedResponse): string {
  reply.code(status).type('application/json; charset=utf-8').headers(headers)
  return body
}

function refuseReuse(reply: FastifyReply, { headers }: SerializedResponse): never {
  if (headers.location) reply.header('location', headers.location)
  throw new Problem(
    'idempotency-key-reused',
    'This Idempotency-Key was first used with different input. Resend that input, or use a new key for a new request.',
  )
}
