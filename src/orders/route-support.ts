// What the routes that read and those that write have in common.
import type { FastifyPluginCallbackTypebox } from '@fastify/type-provider-typebox'
import type { onRequestHookHandler } from 'fastify'
import { MALFORMED_REQUEST, UNAVAILABLE, type ProblemKind } from '../plugin/problem.ts'
import { problemResponses } from '../plugin/responses.ts'
import type { OrderMetrics } from './context.ts'
import type { OrderDatabase } from './database.ts'
import type { OrderLookup } from './lookup.ts'
import { INTERNAL_ERROR, noSuchOrder, UNAUTHORIZED } from './problems.ts'
import { ProblemDetails } from './schemas.ts'

const POSSIBLE_ID = /^[1-9]\d{0,14}$/

export const JSON_TYPE = 'application/json; charset=utf-8'

export interface RouteContext {
  db: OrderDatabase
  lookup: OrderLookup
  basePath: string
  metrics: OrderMetrics
}

export type Routes = FastifyPluginCallbackTypebox<RouteContext>

/** A route's responses, with its own problems and those that every route has. */
export const responses = (answers: object, problems: ProblemKind[]): object => ({
  ...answers,
  ...problemResponses([...problems, MALFORMED_REQUEST, UNAUTHORIZED, INTERNAL_ERROR, UNAVAILABLE], ProblemDetails),
})

/** An id that no order could have is a 404 like any other, and `0x1` or `1.0` is not order 1. */
export const requirePossibleId: onRequestHookHandler = (request, _reply, done): void => {
  done(POSSIBLE_ID.test((request.params as { id: string }).id) ? undefined : noSuchOrder())
}
