import swagger from '@fastify/swagger'
import type { FastifyInstance } from 'fastify'

const DESCRIPTION = `An orders API in which a retry never makes a second order and never loses the first.

Send an \`Idempotency-Key\` with every POST: a new one for each new order, and the same one for each retry.
After a 5xx, a 409 \`conflict\` or no answer, the outcome is unknown, so send the same request with the same key.
Any other 4xx stored nothing.

Later releases may add response fields, and values of an order's \`status\` and of a problem's \`code\`.`

const REQUEST_ID_HEADER = {
  description: "The request's own X-Request-Id if it has 1 to 128 printable characters, or else a new one.",
  schema: { type: 'string' },
}

/** Builds the OpenAPI document from the schemas of the routes that are added later, and serves it. */
export async function serveOpenApi(app: FastifyInstance, version: string, basePath: string): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: {
        title: 'idempotent-orders',
        version,
        description: DESCRIPTION,
        license: { name: 'MIT', identifier: 'MIT' },
      },
      servers: [{ url: basePath || '/' }],
      tags: [{ name: 'orders', description: 'Create, read and close orders.' }],
      security: [{ bearer: [] }],
      components: {
        securitySchemes: {
          bearer: {
            type: 'http',
            scheme: 'bearer',
            description: 'Checked by the gateway. A local service needs none.',
          },
        },
      },
    },
    // The gateway strips the prefix, so our paths never hold it.
    stripBasePath: false,
    convertConstToEnum: false,
    transformObject: (document) => polish('openapiObject' in document ? document.openapiObject : {}),
  })
  app.get('/openapi.json', { schema: { hide: true } }, () => app.swagger())
}

/** Gives every response its request id, and moves each titled schema to `components`, so generators name it. */
function polish(document: { paths?: unknown; components?: object }): object {
  const schemas: Record<string, unknown> = {}
  const paths: unknown = JSON.parse(JSON.stringify(document.paths), (name, value: Record<string, unknown> | null) => {
    if (/^[2-5]\d\d$/.test(name)) {
      return { ...value, headers: { ...(value?.headers as object), 'X-Request-Id': REQUEST_ID_HEADER } }
    }
    // @fastify/swagger marks every body as required, so an operation says in `x-body` when it is optional or none.
    if (value?.['x-body']) {
      const requestBody = value['x-body'] === 'none' ? undefined : { ...(value.requestBody as object), required: false }
      return { ...value, 'x-body': undefined, requestBody }
    }
    if (typeof value?.title !== 'string' || value.type !== 'object') return value
    schemas[value.title] = value
    return { $ref: `#/components/schemas/${value.title}` }
  })
  return { ...document, paths, components: { ...document.components, schemas } }
}
