import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import type { Pause } from '../postgres/limiter.js'
import type { OrderMetrics } from './context.js'
import { OrderDatabase } from './database.js'
import { orderLookup } from './lookup.js'
import { readRoutes } from './read-routes.js'
import { strictValidator } from './validation.js'
import { changeRoutes, createRoute } from './write-routes.js'

export interface OrderRoutesOptions {
  pool: Pool
  basePath: string
  metrics: OrderMetrics
  pause: Pause
}

export async function serveOrders(
  app: FastifyInstance,
  { pool, basePath, metrics, pause }: OrderRoutesOptions,
): Promise<void> {
  app.setValidatorCompiler(strictValidator)
  // The handlers answer with JSON that is already written, so the response schemas are only documentation.
  app.setSerializerCompiler(() => JSON.stringify)

  const db = new OrderDatabase(pool, pause)
  const context = { db, lookup: orderLookup(db), basePath, metrics }
  for (const routes of [createRoute, readRoutes, changeRoutes]) await app.register(routes, context)
}
