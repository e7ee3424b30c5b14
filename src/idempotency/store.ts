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
  /** `created`: this request committed it. `found`: an earlier one did. `declined`: nothing was stored. */
  kind: 'created' | 'found' | 'declined'
}

/** One request's use of a key. */
export interface Job<Input> {
  tenant: string
  /** Stands for the path parameters. With the tenant and the store, it makes the key's scope. */
  path: string
  key: string
  deadline: number
  request: FastifyRequest
  reply: FastifyReply
  /** A request that is not valid has none, and its key is only looked up. */
  input: Input | undefined
}

/** Another transaction has the key, and has neither committed nor rolled back. */
export class KeyHeld extends Error {}

export interface Storage<Input> {
  /** The unique constraint whose violation means that another request won the key. */
  keyConstraint: string
  timeoutMs: number
  /**
   * Finds the key's result or else, given input, commits the write and the key together. It never waits
   * long for the key. `isRetry` says that a try with this key has failed, and has used up some of the job's time.
   */
  findOrWrite: (job: Job<Input>, isRetry: boolean) => Promise<Result<Input> | undefined>
}

/** Where one operation keeps its keys. The protocol decides what to answer; a store only reads and commits. */
export interface KeyStore<Input> extends Storage<Input> {
  scopeOf: (request: FastifyRequest) => Pick<Job<Input>, 'tenant' | 'path'>
  /** What a request means: two that mean the same give deeply equal values. */
  inputOf: (request: FastifyRequest) => Input | Problem
}
