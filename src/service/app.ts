import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import { checkOrders } from '../orders/database.ts'
import { serveOrders } from '../orders/routes.ts'
import { shareReplica } from './admission.ts'
import { pauseWhileAccepting } from './connections.ts'
import { serveHealth } from './health.ts'
import { LogOutput } from './log.ts'
import { serveMetrics } from './metrics.ts'
import { serveOpenApi } from './openapi.ts'
import { createServer } from './server.ts'
import { version, type Settings } from './settings.ts'
import { serveSwaggerUi } from './swagger-ui.ts'
import { requireTenant } from './tenants.ts'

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
