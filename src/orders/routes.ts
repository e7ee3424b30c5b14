import { Type } from '@sinclair/typebox'
import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import type { OrderMetrics } from './context.js'
import { MALFORMED_REQUEST, Problem, type ProblemKind, UNAVAILABLE, VALIDATION_FAILED } from '../plugin/problem.js'
import { INTERNAL_ERROR, NOT_FOUND, ORDER_CLOSED, UNAUTHORIZED } from './problems.js'
import { jsonResponse, problemResponses } from '../plugin/responses.js'
import { strictValidation } from '../plugin/validation.js'
import { idempotency, type IdempotencyOptions } from '../plugin/index.js'
import { idempotentRoute } from '../plugin/route.js'
import { decodeCursor, encodeCursor, noSuchOrder, requirePossibleId } from './ids.js'
import { keywords } from './keywords.js'
import { listOrders } from './list-repository.js'
import { locationOf, toOrder } from './order.js'
import { closeOrder, getOrder } from './repository.js'
import { orderRowStore } from './row-store.js'
import { ListQuery, NewOrder, NoQuery, Order, OrderPage, OrderParams } from './schemas.js'

export interface OrderRoutesOptions {
  pool: Pool
  basePath: string
  metrics: OrderMetrics
}

const tags = ['orders']
const validatorCompiler = strictValidation({ keywords })
const withLocation = { Location: Type.String({ description: "The order's path." }) }
const problems = (...own: ProblemKind[]): object => problemResponses([...own, UNAUTHORIZED, INTERNAL_ERROR])
const READ_PROBLEMS: ProblemKind[] = [MALFORMED_REQUEST, UNAVAILABLE]

const CLOSINGS = [
  { verb: 'complete', status: 'completed', summary: 'Complete a pending order' },
  { verb: 'cancel', status: 'cancelled', summary: 'Cancel a pending order' },
]

export async function serveOrders(
  app: FastifyInstance,
  { pool, basePath, metrics }: OrderRoutesOptions,
): Promise<void> {
  const onOutcome: IdempotencyOptions['onOutcome'] = (outcome, operation, { id, tenant, headers, log }) => {
    metrics.countOutcome(outcome, operation)
    if (outcome !== 'mismatch') return
    log.info({ request_id: id, tenant, operation, key: headers['idempotency-key'] }, 'Idempotency key mismatch')
  }
  await app.register(idempotency, { pool, scope: (request) => request.tenant, onOutcome })

  app.post(
    '/orders',
    idempotentRoute(orderRowStore(pool, basePath, metrics), {
      operation: 'createOrder',
      onMismatch: 'replay',
      onOutcome,
      validatorCompiler,
      schema: {
        tags,
        summary: 'Create an order',
        description:
          'The first request with a key gets 201. Every later one gets 200 and the same order, whatever its body.',
        body: NewOrder,
        querystring: NoQuery,
        response: { 201: jsonResponse('The new order, committed.', Order, withLocation), ...problems() },
      },
    }),
  )

  app.get<{ Querystring: ListQuery }>('/orders', {
    validatorCompiler,
    schema: {
      tags,
      operationId: 'listOrders',
      summary: 'List orders',
      description: 'Ids can commit out of order, so a cursor is not a change feed. Start each sweep without one.',
      querystring: ListQuery,
      response: {
        200: jsonResponse('A page of orders.', OrderPage),
        ...problems(VALIDATION_FAILED, ...READ_PROBLEMS),
      },
    },
    async handler({ tenant, query }): Promise<OrderPage> {
      const afterId = query.cursor === undefined ? undefined : decodeCursor(query.cursor)
      // One more than a page shows whether there is a next one.
      const rows = await listOrders(pool, tenant, { ...query, limit: query.limit + 1 }, afterId)
      const last = rows.length > query.limit ? rows[query.limit - 1] : undefined
      return { data: rows.slice(0, query.limit).map(toOrder), next_cursor: last ? encodeCursor(last.id) : null }
    },
  })

  app.get<{ Params: { id: number } }>('/orders/:id', {
    validatorCompiler,
    onRequest: requirePossibleId,
    schema: {
      tags,
      operationId: 'getOrder',
      summary: 'Get an order',
      description: 'Shows the order as it is now, where a replay shows it as it was first answered.',
      params: OrderParams,
      response: { 200: jsonResponse('The order.', Order), ...problems(NOT_FOUND, ...READ_PROBLEMS) },
    },
    async handler({ tenant, params }): Promise<Order> {
      const row = await getOrder(pool, tenant, params.id)
      if (!row) throw noSuchOrder()
      return toOrder(row)
    },
  })

  for (const { verb, status, summary } of CLOSINGS) {
    app.post(
      `/orders/:id/${verb}`,
      app.idempotent({
        operation: `${verb}Order`,
        onMismatch: 'replay',
        batch: true,
        onRequest: requirePossibleId,
        schema: {
          tags,
          summary,
          description: 'Takes no input. The key that closed the order replays; any other gets 409 `order-closed`.',
          params: OrderParams,
          querystring: NoQuery,
          response: {
            200: jsonResponse(`The order, now ${status}.`, Order, withLocation),
            ...problems(NOT_FOUND, ORDER_CLOSED),
          },
        },
        async handler({ tenant, params }, tx) {
          const { stored, closed } = await closeOrder(tx, tenant, params.id, status)
          if (!stored) throw noSuchOrder()
          if (!closed) {
            const detail = `The order is already ${stored.status}. Only a pending order can be ${status}.`
            throw new Problem(ORDER_CLOSED, detail, { order_status: stored.status })
          }
          const body = toOrder(stored)
          return { status: 200, body, headers: { location: locationOf(basePath, body.id) } }
        },
      }),
    )
  }
}
