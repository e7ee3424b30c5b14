import type { components } from './generated.ts'
import type { Answer } from './transport.ts'

export type Problem = components['schemas']['Problem']
export type FieldError = components['schemas']['FieldError']

/** Why one attempt failed. */
export interface Failure {
  code: string
  message: string
  response?: Answer
  problem?: Problem
  cause?: unknown
}

/** The one error that the client's calls reject with. */
export class OrdersError extends Error {
  override readonly name = 'OrdersError'
  /** The problem's code, or `network-error`, `timeout`, `aborted` or `unexpected-response`. */
  readonly code: string
  readonly status: number | undefined
  readonly problem: Problem | undefined
  /** The bad fields of a `validation-failed`. */
  readonly errors: FieldError[]
  /** With `idempotency-key-reused`: the path of the order that the key already belongs to. */
  readonly location: string | undefined
  /** The idempotency key of a write. */
  readonly key: string | undefined
  /** Some attempt may have committed. Repeat the call with `key` to find out. */
  readonly outcomeUnknown: boolean

  constructor({ code, message, response, problem, cause }: Failure, key: string | undefined, outcomeUnknown: boolean) {
    super(outcomeUnknown ? `${message} The outcome is unknown: repeat the call with the key ${key}` : message, {
      cause,
    })
    this.key = key
    this.outcomeUnknown = outcomeUnknown
    this.code = code
    this.status = response?.status
    this.problem = problem
    this.errors = problem?.errors ?? []
    this.location = response?.headers.get('location') ?? undefined
  }
}
