import type { FastifyRequest, FastifySchema, RouteShorthandOptions, RouteShorthandOptionsWithHandler } from 'fastify'
import type { Pool } from 'pg'
// eslint-disable-next-line @typescript-eslint/ban-ts-comment -- it is an error only for a host that has no TypeBox
/** @ts-ignore: TypeBox is optional, and only a comment of this form reaches the declarations. */
import type { Static as TypeBoxStatic } from 'typebox'
import type { TransactionOptions } from '../once/options.ts'
import type { Transaction } from '../once/transaction.ts'
import type { ProtocolOptions } from './protocol.ts'

declare module 'fastify' {
  interface FastifyInstance {
    /** Route options whose handler takes a `tx`, and commits at most once for each `Idempotency-Key`. */
    idempotent: Idempotent
  }
  interface FastifyContextConfig {
    /** Makes the route's writes commit at most once for each `Idempotency-Key`. It needs a `TransactionalPool`. */
    idempotent?: IdempotentOptions
  }
  interface FastifyRequest {
    /** On a protected route, from the moment that its handler starts. */
    idempotency: RequestIdempotency
  }
}

export interface IdempotencyOptions extends Pick<ProtocolOptions, 'onOutcome'> {
  pool: Pool
  /** Names the authenticated caller that owns the request's keys. It runs after every hook. */
  scope: (request: FastifyRequest) => string
}

export interface IdempotentOptions extends TransactionOptions {
  /** Names this route in stored keys. Changing it forgets them. */
  operation: string
  /** What a key gets when it comes back with different input. Default: `'reject'`. */
  onMismatch?: ProtocolOptions['onMismatch']
  /** Finds the key elsewhere than in the `Idempotency-Key` header, such as in a webhook's event. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- `config` cannot know the route's own types
  key?: (request: FastifyRequest & { body: any; params: any; query: any }) => string | undefined
  /** With `false`, a request without a key runs in a transaction and stores no key. Default: `true`. */
  required?: boolean
  /** Statuses besides 2xx and 3xx that commit and replay, such as a declined payment's 402. */
  commitOn?: number[]
  /** The largest response that is saved, in bytes. A larger one rolls back. Default: 1 MiB. */
  responseLimit?: number
}

export interface RequestIdempotency {
  /** The request's transaction, as a `pg` client. */
  tx: Transaction
  /** Aborts when the transaction is given up. */
  signal: AbortSignal
  /** A key for an outside call: the same on every run of this request's key, and different for any other. */
  keyFor: (name: string) => string
}

// The rest types `app.idempotent`. It tells TypeBox 1, TypeBox 0.34 and Standard Schema by shape, so none need be installed.

type Static<Rule> = Rule extends { '~kind': unknown } | { '~unsafe': unknown }
  ? TypeBoxStatic<Rule>
  : Rule extends { static: unknown; params: unknown[] }
    ? (Rule & { params: [] })['static']
    : Rule extends { '~standard': { types?: { output: infer Output } } }
      ? Output
      : unknown

type Part<Schema, Name extends string> = Schema extends Record<Name, infer Rule> ? Static<Rule> : unknown

type BodyOf<Described> = Described extends { content: { 'application/json': { schema: infer Rule } } }
  ? Static<Rule>
  : Static<Described>

export type IdempotentRequest<Schema> = FastifyRequest<{
  Body: Part<Schema, 'body'>
  Params: Part<Schema, 'params'>
  Querystring: Part<Schema, 'querystring'>
  Headers: Part<Schema, 'headers'>
}>

export interface HandlerResponse {
  status: number
  body?: unknown
  headers?: Record<string, string | string[]>
}

/** One of the schema's statuses, with the body that the schema gives it. */
export type IdempotentResponse<Schema> = Schema extends { response: infer Responses }
  ? {
      [Status in keyof Responses]: Pick<HandlerResponse, 'headers'> & {
        status: Status extends number ? Status : number
      } & (Status extends 204 | 301 | 302 | 303 | 307 | 308 ? { body?: null } : { body: BodyOf<Responses[Status]> })
    }[keyof Responses]
  : HandlerResponse

export interface IdempotentRouteOptions<Schema extends FastifySchema, Status extends number = number>
  extends IdempotentOptions, Omit<RouteShorthandOptions, 'schema'> {
  schema?: Schema
  handler: (
    request: IdempotentRequest<NoInfer<Schema>>,
    tx: Transaction,
  ) => Promise<{ status: Status } & IdempotentResponse<NoInfer<Schema>>>
  /** Lets concurrent requests share a transaction. For quick handlers that seldom wait or fail. Default: `false`. */
  batch?: boolean
}

// Status is a parameter only to keep a returned `status: 201` from widening to `number`.
export type Idempotent = <Schema extends FastifySchema, Status extends number>(
  options: IdempotentRouteOptions<Schema, Status>,
) => RouteShorthandOptionsWithHandler
