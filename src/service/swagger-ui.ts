import swaggerUi from '@fastify/swagger-ui'
import type { FastifyInstance } from 'fastify'
import { idempotencyKeys } from './swagger-ui-keys.ts'

const STYLE = `
.key-note { display: flex; align-items: center; gap: 20px; padding: 0 20px; }
.key-note p { flex: 1; font-size: 14px; overflow-wrap: anywhere; }
.key-outcome { padding: 12px; border-left: 6px solid #4990e2; background: white; font-size: 14px; }
.key-outcome.mismatch, .key-outcome.unknown { border-color: #f93e3e; font-weight: bold; }
@media (max-width: 600px) {
  .swagger-ui .wrapper { padding: 0 8px; }
  .swagger-ui table.parameters :is(tr, td) { display: block; width: auto; }
  .swagger-ui table.parameters thead { display: none; }
}`

// @fastify/swagger-ui has no option for the page's head, and without this tag a phone draws a desktop's page.
const ADD_VIEWPORT = `document.head.insertAdjacentHTML(
  'beforeend', '<meta name="viewport" content="width=device-width, initial-scale=1">')`

/** Swagger UI puts "Bearer" before the token, and so do many who paste one. This runs in the browser. */
function sayBearerOnce<Request>(request: Request): Request {
  const { headers } = request as { headers: { Authorization?: string } }
  if (headers.Authorization) headers.Authorization = headers.Authorization.replace(/^(Bearer\s+)+/i, 'Bearer ')
  return request
}

export async function serveSwaggerUi(app: FastifyInstance, basePath: string): Promise<void> {
  await app.register(swaggerUi, {
    routePrefix: '/docs',
    indexPrefix: basePath,
    staticCSP: true,
    // With this directive the page is blank over plain HTTP, anywhere but on localhost.
    transformStaticCSP: (policy) => policy.replace(' upgrade-insecure-requests;', ''),
    theme: {
      title: 'idempotent-orders',
      css: [{ filename: 'page.css', content: STYLE }],
      js: [{ filename: 'viewport.js', content: ADD_VIEWPORT }],
    },
    uiConfig: {
      layout: 'BaseLayout',
      tryItOutEnabled: true,
      plugins: [idempotencyKeys],
      requestInterceptor: sayBearerOnce,
    },
  })
  app.get('/', { schema: { hide: true } }, (_request, reply) => reply.redirect(`${basePath}/docs`))
}
