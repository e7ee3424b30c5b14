import type { Static, TObject, TSchema } from '@sinclair/typebox'
import type { FastifyRequest, FastifySchema, RouteShorthandOptions, RouteShorthandOptionsWithHandler } from 'fastify'
import type { Pool } from 'pg'
import type { ProtocolOptions } from './protocol.js'
import type { HandlerResponse } from './serialize.js'
import type { Transaction } from './transaction.js'

export interface IdempotencyOptions extends Pick<ProtocolOptions, 'onOutcome'> {
  pool: Pool
  /** Names the authenticated caller that owns the request's keys. It runs after every hook. */
  scope: (request: FastifyRequest) => string
}

export interface IdempotentSchema extends FastifySchema {
  body?: TSchema
  params?: TSchema
  querystring?: TSchema
  headers?: TObject
  response: Record<number, object>
}

type Part<Schema, Name extends string> =
  Schema extends Record<Name, infer Rule extends TSchema> ? Static<Rule> : unknown

type BodyOf<Described> = Described extends TSchema
  ? Static<Described>
  : Described extends { content: { 'application/json': { schema: infer Rule extends TSchema } } }
    ? Static<Rule>
    : never

export type IdempotentRequest<Schema> = FastifyRequest<{
  Body: Part<Schema, 'body'>
  Params: Part<Schema, 'params'>
  Querystring: Part<Schema, 'querystring'>
  Headers: Part<Schema, 'headers'>
}>

/** One of the schema's statuses, with the body that the schema gives it. */
export type IdempotentResponse<Responses> = {
  [Status in keyof Responses]: Pick<HandlerResponse, 'headers'> & { status: Status } & (Status extends 204
      ? { body?: null }
      : { body: BodyOf<Responses[Status]> })
}[keyof Responses]

export interface IdempotentRouteOptions<Schema extends IdempotentSchema, Status extends number = number> extends Pick<
  RouteShorthandOptions,
  'onRequest' | 'preHandler' | 'bodyLimit' | 'config'
> {
  /** Names this route in stored keys. Changing it forgets them. */
  operation: string
  schema: Schema
  handler: (
    request: IdempotentRequest<NoInfer<Schema>>,
    tx: Transaction,
  ) => Promise<{ status: Status } & IdempotentResponse<NoInfer<Schema>['response']>>
  /** What a key gets when it comes back with different input. Default: `'reject'`. */
  onMismatch?: ProtocolOptions['onMismatch']
  /** Milliseconds until the transaction is rolled back and the answer is 503. Default: 8000. */
  timeout?: number
  /** Lets concurrent requests share a transaction. For quick handlers that seldom wait or fail. Default: `false`. */
  batch?: boolean
}

// Status is a parameter only to keep a returned `status: 201` from widening to `number`.
export type Idempotent = <Schema extends IdempotentSchema, Status extends number>(
  options: IdempotentRouteOptions<Schema, Status>,
) => RouteShorthandOptionsWithHandler
