import type { FastifyReply, FastifyRequest } from 'fastify'
import type { Problem } from '../http/problem.js'

export interface SerializedResponse {
  status: number
  headers: Record<string, string | string[]>
  body: string
}

/** What a key's first request meant, and how it was answered. */
export interface Saved<Input> {
  input: Input
  response: SerializedResponse
}

export interface Result<Input> extends Saved<Input> {
  /** `created`: this call committed it. `found`: an earlier one did. `declined`: nothing was stored. */
  kind: 'created' | 'found' | 'declined'
}

/** One request's use of a key. */
export interface Call {
  tenant: string
  /** With the tenant and the store, completes the key's scope. */
  path: string
  key: string
  deadline: number
  request: FastifyRequest
  reply: FastifyReply
}

/** Another transaction has the key, and has neither committed nor rolled back. */
export class KeyHeld extends Error {}

/** Where one operation keeps its keys. The protocol decides what to answer; a store only reads and commits. */
export interface KeyStore<Input> {
  /** The unique constraint whose violation means that another request won the key. */
  keyConstraint: string
  timeoutMs: number
  scopeOf: (request: FastifyRequest) => Pick<Call, 'tenant' | 'path'>
  /** What a valid request means: two that mean the same give deeply equal values. */
  inputOf: (request: FastifyRequest) => Input | Problem
  find: (call: Call) => Promise<Saved<Input> | undefined>
  /** Finds the key's result, or else commits the write and the key together. May throw `KeyHeld`. */
  write: (call: Call, input: Input, isRetry: boolean) => Promise<Result<Input>>
}
