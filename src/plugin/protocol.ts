import type { FastifyReply, FastifyRequest } from 'fastify'
import { Conflict, KeyReused } from '../once/errors.ts'

/** A replay whose input differs is a `mismatch`, whether it is then served or refused. */
export type Outcome = 'created' | 'replayed' | 'mismatch' | 'conflict'

export interface ProtocolOptions {
  operation: string
  onMismatch: 'reject' | 'replay'
  onOutcome?: (outcome: Outcome, operation: string, request: FastifyRequest) => void
}

export interface FirstAnswer {
  status: number
  location: string | undefined
  /** An earlier request was given this answer. */
  replayed: boolean
  /** That request had other input than this one. */
  mismatch: boolean
}

const PREFERS_STRICT = /(^|,)\s*handling\s*=\s*"?strict"?\s*($|[,;])/i

/** Sets the status and headers that tell the caller what became of its key, or throws if the key's reuse is refused. */
export function markAnswer(
  reply: FastifyReply,
  { operation, onMismatch, onOutcome }: ProtocolOptions,
  { status, location, replayed, mismatch }: FirstAnswer,
): void {
  const { request } = reply
  onOutcome?.(!replayed ? 'created' : mismatch ? 'mismatch' : 'replayed', operation, request)
  if (location) reply.header('location', location)
  reply.code(replayed && status === 201 ? 200 : status)
  if (!replayed) return
  if (mismatch) {
    if (onMismatch === 'reject' || PREFERS_STRICT.test(String(request.headers.prefer))) throw new KeyReused()
    reply.header('idempotent-mismatch', 'true')
  }
  reply.header('idempotent-replayed', 'true')
}

export function countConflict(
  request: FastifyRequest,
  { operation, onOutcome }: ProtocolOptions,
  error: unknown,
): void {
  if (error instanceof Conflict) onOutcome?.('conflict', operation, request)
}
