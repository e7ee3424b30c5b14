import { hash } from 'node:crypto'
import type { FastifyRequest, preParsingHookHandler } from 'fastify'
import { stringify } from 'safe-stable-stringify'
import { MALFORMED_REQUEST, Problem } from './problem.js'

const DEEPEST_NESTING = 100

export interface Fingerprint {
  path: string
  input: string | Problem
}

const FINGERPRINT = Symbol('fingerprint')
const ORIGINAL = Symbol('original input')
type ProtectedRequest = FastifyRequest & { [FINGERPRINT]?: Fingerprint; [ORIGINAL]?: object }

/** The order of an object's fields makes no difference. */
const digest = (value: object): string => hash('sha256', stringify(value) ?? '', 'base64url')

const nestsDeeperThan = (levels: number, value: unknown): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (levels === 0 || Object.values(value).some((child) => nestsDeeperThan(levels - 1, child)))

/** Digests what the caller sent, before validation, later hooks or the handler can edit it. */
export const takeFingerprint: preParsingHookHandler = (request: ProtectedRequest, _reply, _payload, done): void => {
  const { method, query, body } = request
  const params = request.params as object
  const pathValues = Object.values(params)
  // What a hook added may differ on a retry, which would then count as another key and commit again.
  if (pathValues.some((value) => typeof value === 'object')) {
    return done(new TypeError('idempotency: an onRequest hook must not edit request.params'))
  }
  request[FINGERPRINT] = {
    path: pathValues.length > 0 ? digest(params) : '',
    input: nestsDeeperThan(DEEPEST_NESTING, body)
      ? new Problem(MALFORMED_REQUEST, `The body is nested over ${DEEPEST_NESTING} levels deep. Flatten it.`)
      : digest([method, query, body]),
  }
  done()
}

export const fingerprintOf = (request: ProtectedRequest): Fingerprint => request[FINGERPRINT] as Fingerprint

/** Copies JSON data. Unlike structuredClone, it keeps the class instances and functions that a hook added. */
function copy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copy)
  if (typeof value !== 'object' || value === null) return value
  const type = (Object.getPrototypeOf(value) as object | null)?.constructor
  if (type !== Object && type !== undefined) return value
  return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, copy(child)]))
}

/** Call before each run of a handler: one that edits its input must not meet those edits when it runs again. */
export function restoreInput(request: ProtectedRequest): void {
  Object.assign(request, request[ORIGINAL])
  request[ORIGINAL] = { body: copy(request.body), query: copy(request.query), params: copy(request.params) }
}
