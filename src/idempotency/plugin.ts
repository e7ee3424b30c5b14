import type { FastifyInstance, FastifyPluginCallback } from 'fastify'
import fastifyPlugin from 'fastify-plugin'
import { strictValidation } from '../http/validation.js'
import { DATABASE_TIMEOUT_MS } from '../postgres/connection.js'
import { inputDigest, pathDigest, restoreInput } from './input.js'
import { keyTable } from './key-table.js'
import type { IdempotencyOptions, Idempotent } from './plugin-types.js'
import { idempotentRoute } from './route.js'
import { serialize } from './serialize.js'

export { migration, prune } from './key-table-upkeep.js'
export type { IdempotencyOptions, IdempotentRouteOptions } from './plugin-types.js'
export type { Outcome } from './protocol.js'
export type { Transaction } from './transaction.js'

declare module 'fastify' {
  interface FastifyInstance {
    /** Route options whose handler commits at most once for each `Idempotency-Key`. */
    idempotent: Idempotent
  }
  interface FastifyContextConfig {
    idempotentOperation?: string
  }
}

/** Without NUL and lone surrogates, Postgres stores a name as it is, so two never become one. */
const STORABLE_NAME = /^(?=.*\S)[^\0\p{Surrogate}]{1,255}$/su

function requireName(option: string, name: unknown): string {
  if (typeof name === 'string' && STORABLE_NAME.test(name)) return name
  throw new TypeError(`idempotency: ${option} must be a string of 1 to 255 characters that is not blank`)
}

/** Two routes with one operation would replay each other's responses. */
function refuseSharedOperations(app: FastifyInstance): void {
  const operations = new Set<string>()
  app.addHook('onRoute', ({ config, method }) => {
    const operation = config?.idempotentOperation
    if (operation === undefined) return
    if (!/^(POST|PUT|PATCH|DELETE)$/.test(String(method))) {
      throw new TypeError(`idempotency: ${operation} must have one method: POST, PUT, PATCH or DELETE`)
    }
    if (operations.has(operation)) throw new TypeError(`idempotency: two routes have the operation ${operation}`)
    operations.add(operation)
  })
}

const plugin: FastifyPluginCallback<IdempotencyOptions> = (app, { pool, scope, onOutcome }, done) => {
  if (typeof pool?.connect !== 'function' || typeof scope !== 'function') {
    return done(new TypeError('idempotency: register it with a pg pool and a scope function'))
  }
  refuseSharedOperations(app)

  const idempotent: Idempotent = function (this: FastifyInstance, options) {
    const { operation, schema, handler, onMismatch, timeout, batch, ...routeOptions } = options
    const table = keyTable({
      pool,
      operation: requireName('operation', operation),
      timeoutMs: timeout ?? DATABASE_TIMEOUT_MS,
      batch: batch ?? false,
      async handle({ request, reply }, tx) {
        restoreInput(request)
        return serialize(reply, await handler(request as Parameters<typeof handler>[0], tx))
      },
    })
    const route = idempotentRoute(
      {
        ...table,
        scopeOf: (request) => ({ tenant: requireName('scope(request)', scope(request)), path: pathDigest(request) }),
        inputOf: inputDigest,
      },
      {
        operation,
        schema,
        onMismatch: onMismatch ?? 'reject',
        onOutcome,
        validatorCompiler: strictValidation({ sharedSchemas: () => Object.values(this.getSchemas()) }),
      },
    )
    return { ...routeOptions, ...route, config: { ...routeOptions.config, idempotentOperation: operation } }
  }
  app.decorate('idempotent', idempotent)
  done()
}

export const idempotency = fastifyPlugin(plugin, { name: 'idempotent-orders', fastify: '5.x' })
export default idempotency
