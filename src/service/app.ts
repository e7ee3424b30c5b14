import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import { checkOrders } from '../orders/database.js'
import { serveOrders } from '../orders/routes.js'
import { shareReplica } from './admission.js'
import { pauseWhileAccepting } from './connections.js'
import { serveHealth } from './health.js'
import { LogOutput } from './log.js'
import { serveMetrics } from './metrics.js'
import { serveOpenApi } from './openapi.js'
import { createServer } from './server.js'
import { version, type Settings } from './settings.js'
import { serveSwaggerUi } from './swagger-ui.js'
import { requireTenant } from './tenants.js'

/** Wires the service together. It neither listens nor touches the database. */
export async function buildApp(settings: Settings, pool: Pool): Promise<FastifyInstance> {
  const logOutput = new LogOutput()
  const app = await createServer(settings, logOutput)
  await serveOpenApi(app, version, settings.BASE_PATH)
  await serveSwaggerUi(app, settings.BASE_PATH)
  serveHealth(app, () => checkOrders(pool))
  const metrics = serveMetrics(app, pool, logOutput)
  const pause = pauseWhileAccepting(app)

  // In a scope of their own, so that these hooks guard the order routes alone.
  await app.register(async (orders) => {
    requireTenant(orders, settings.GATEWAY_SECRET)
    shareReplica(orders, metrics, pause)
    await serveOrders(orders, { pool, basePath: settings.BASE_PATH, metrics, pause })
  })
  return app
}
