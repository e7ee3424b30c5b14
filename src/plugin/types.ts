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

/** A body has one schema, or one for each of its media types. */
type BodyOf<Described> = Described extends { content: infer Content extends Record<string, { schema: unknown }> }
  ? Static<Content[keyof Content]['schema']>
  : Static<Described>

type Part<Schema, Name extends string> = Schema extends Record<Name, infer Rule> ? BodyOf<Rule> : unknown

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

/** A result's arrays are inferred as read-only, and a body is only read. */
type DeepReadonly<Value> = Value extends object ? { readonly [Name in keyof Value]: DeepReadonly<Value[Name]> } : Value

/** One of the schema's statuses, with the body that the schema gives it. */
export type IdempotentResponse<Schema> = Schema extends { response: infer Responses }
  ? {
      [Status in keyof Responses]: Pick<HandlerResponse, 'headers'> & {
        status: Status extends number ? Status : number
      } & (Status extends 204 | 301 | 302 | 303 | 307 | 308
          ? { body?: null }
          : { body: DeepReadonly<BodyOf<Responses[Status]>> })
    }[keyof Responses]
  : HandlerResponse

export interface IdempotentRouteOptions<Schema extends FastifySchema, Result = IdempotentResponse<Schema>>
  extends IdempotentOptions, Omit<RouteShorthandOptions, 'schema'> {
  schema?: Schema
  handler: (request: IdempotentRequest<NoInfer<Schema>>, tx: Transaction) => Promise<Result>
  /** Lets concurrent requests share a transaction. For quick handlers that seldom wait or fail. Default: `false`. */
  batch?: boolean
}

// Result is a parameter only to keep a returned `201` or `'paid'` from widening to `number` or `string`.
export type Idempotent = <Schema extends FastifySchema, const Result extends IdempotentResponse<Schema>>(
  options: IdempotentRouteOptions<Schema, Result>,
) => RouteShorthandOptionsWithHandler
