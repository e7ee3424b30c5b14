import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import type { Settings } from './config.js'
import { limitOpenRequests } from './http/admission.js'
import { allowOrigins } from './http/cors.js'
import { serveHealth } from './http/health.js'
import { serveMetrics } from './http/metrics.js'
import { serveOpenApi } from './http/openapi.js'
import { createServer } from './http/server.js'
import { serveSwaggerUi } from './http/swagger-ui.js'
import { requireTenant } from './http/tenants.js'
import { serveOrders } from './orders/routes.js'
import { ping } from './postgres/database.js'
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
