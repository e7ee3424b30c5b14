import { hash } from 'node:crypto'
import type { FastifyRequest } from 'fastify'
import { stringify } from 'safe-stable-stringify'
import { Problem } from '../http/problem.js'

const DEEPEST_NESTING = 100

/** The order of an object's fields makes no difference. */
const digest = (value: object): string => hash('sha256', stringify(value) ?? '', 'base64url')

const nestsDeeperThan = (levels: number, value: unknown): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (levels === 0 || Object.values(value).some((child) => nestsDeeperThan(levels - 1, child)))

export function pathDigest({ params }: FastifyRequest): string {
  return Object.keys(params as object).length ? digest(params as object) : ''
}

export function inputDigest({ method, query, body }: FastifyRequest): string | Problem {
  if (!nestsDeeperThan(DEEPEST_NESTING, body)) return digest([method, query, body])
  return new Problem('malformed-request', `The body is nested over ${DEEPEST_NESTING} levels deep. Flatten it.`)
}

const originals = new WeakMap<FastifyRequest, object>()

/** Call before each run of a handler: one that edits its input must not meet those edits when it runs again. */
export function restoreInput(request: FastifyRequest): void {
  const original = originals.get(request)
  if (original) Object.assign(request, original)
  originals.set(request, structuredClone({ body: request.body, query: request.query, params: request.params }))
}
