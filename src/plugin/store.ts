import type { FastifyReply, FastifyRequest } from 'fastify'
import type { KeyedWrite, Store } from '../once/once.js'
import type { Problem } from './problem.js'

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

export interface Job<Input> extends KeyedWrite {
  tenant: string
  path: string
  key: string
  request: FastifyRequest
  reply: FastifyReply
  /** A request that is not valid has none, and its key is only looked up. */
  input: Input | undefined
}

/** The key is new, and nothing was stored: the request was not valid, or its handler answered with a refusal. */
export class Declined extends Error {
  constructor(readonly response?: SerializedResponse) {
    super('The request was declined')
  }
}

export interface RouteStore<Input> extends Store<Job<Input>, Saved<Input>> {
  timeoutMs: number
  scopeOf: (request: FastifyRequest) => Pick<Job<Input>, 'tenant' | 'path'>
  /** What a request means: two that mean the same give deeply equal values. */
  inputOf: (request: FastifyRequest) => Input | Problem
}
