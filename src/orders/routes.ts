import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import type { Pause } from '../postgres/limiter.ts'
import type { OrderMetrics } from './context.ts'
import { OrderDatabase } from './database.ts'
import { orderLookup } from './lookup.ts'
import { readRoutes } from './read-routes.ts'
import { strictValidator } from './validation.ts'
import { changeRoutes, createRoute } from './write-routes.ts'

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
