import swaggerUi from '@fastify/swagger-ui'
import type { FastifyInstance } from 'fastify'
import { freshKeys } from './swagger-ui-keys.js'

export async function serveSwaggerUi(app: FastifyInstance, basePath: string): Promise<void> {
  await app.register(swaggerUi, {
    routePrefix: '/docs',
    indexPrefix: basePath,
    staticCSP: true,
    theme: { title: 'idempotent-orders' },
    uiConfig: { layout: 'BaseLayout', tryItOutEnabled: true, plugins: [freshKeys] },
  })
  app.get('/', { schema: { hide: true } }, (_request, reply) => reply.redirect(`${basePath}/docs`))
}
