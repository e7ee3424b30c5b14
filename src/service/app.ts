import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import type { Settings } from './settings.js'
import { limitOpenRequests } from './admission.js'
import { allowOrigins } from './cors.js'
import { serveHealth } from './health.js'
import { serveMetrics } from './metrics.js'
import { serveOpenApi } from './openapi.js'
import { createServer } from './server.js'
import { serveSwaggerUi } from './swagger-ui.js'
import { requireTenant } from './tenants.js'
import { serveOrders } from '../orders/routes.js'
import { ping } from '../postgres/database.js'
import { version } from './version.js'

/** Wires the service together. It neither listens nor touches the database. */
export async function buildApp(settings: Settings, pool: Pool): Promise<FastifyInstance> {
  const app = createServer(settings.LOG_LEVEL)
  await allowOrigins(app, settings.CORS_ORIGINS)
  await serveOpenApi(app, version, settings.BASE_PATH)
  await serveSwaggerUi(app, settings.BASE_PATH)
  serveHealth(app, () => ping(pool))
  const metrics = serveMetrics(app, pool)

  // In a scope of their own, so that these hooks guard the order routes alone.
  await app.register(async (orders) => {
    requireTenant(orders, settings.GATEWAY_SECRET)
    metrics.watch('open_requests', 'Order requests that are not yet answered.', limitOpenRequests(orders))
    await serveOrders(orders, { pool, basePath: settings.BASE_PATH, metrics })
  })
  return app
}
