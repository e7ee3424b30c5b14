import type { FastifyRequest } from 'fastify'
import { jsonResponse } from '../plugin/responses.ts'
import { DATABASE_TIMEOUT_MS, deadlineIn } from '../postgres/connection.ts'
import type { Caller } from './database.ts'
import { listEvents } from './events.ts'
import { listOrders } from './list.ts'
import { orderJson } from './order.ts'
import { noSuchOrder, NOT_FOUND, VALIDATION_FAILED } from './problems.ts'
import { JSON_TYPE, requirePossibleId, responses, type Routes } from './route-support.ts'
import { EventPage, EventQuery, ListQuery, Order, OrderPage, OrderParams } from './schemas.ts'

const requester = ({ tenant }: FastifyRequest): Caller => ({ tenant, deadline: deadlineIn(DATABASE_TIMEOUT_MS) })

export const readRoutes: Routes = (app, { db, lookup, metrics }, done) => {
  app.get('/orders', {
    schema: {
      tags: ['orders'],
      operationId: 'listOrders',
      summary: 'List orders',
      description: 'Ids can commit out of order, so a list may pass a new order by. To miss none, follow `/events`.',
      querystring: ListQuery,
      response: responses({ 200: jsonResponse('A page of orders.', OrderPage) }, [VALIDATION_FAILED]),
    },
    async handler(request, reply) {
      const page = await listOrders(db, requester(request), request.query as ListQuery)
      reply.type(JSON_TYPE)
      return page
    },
  })

  app.get('/orders/:id', {
    onRequest: requirePossibleId,
    schema: {
      tags: ['orders'],
      operationId: 'getOrder',
      summary: 'Get an order',
      description: 'Shows the order as it is now, where a replay shows it as it was first answered.',
      params: OrderParams,
      response: responses({ 200: jsonResponse('The order.', Order) }, [NOT_FOUND]),
    },
    async handler(request, reply) {
      const order = await lookup.get(requester(request), request.params.id)
      if (!order) throw noSuchOrder()
      reply.type(JSON_TYPE)
      return orderJson(order)
    },
  })

  app.get('/events', {
    schema: {
      tags: ['orders'],
      operationId: 'listEvents',
      summary: 'Follow every change',
      description: "A reader that follows `next_cursor` gets every committed change once, and each order's in order.",
      querystring: EventQuery,
      response: responses({ 200: jsonResponse('A page of events.', EventPage) }, [VALIDATION_FAILED]),
    },
    async handler(request, reply) {
      const page = await listEvents(db, requester(request), request.query as EventQuery, metrics.countHeldFeed)
      reply.type(JSON_TYPE)
      return page
    },
  })
  done()
}
