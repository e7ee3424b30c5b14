import type { FastifyInstance, FastifyPluginCallback } from 'fastify'
import fastifyPlugin from 'fastify-plugin'
import { strictValidation } from './validation.js'
import { DATABASE_TIMEOUT_MS } from '../postgres/connection.js'
import { fingerprintOf, restoreInput, takeFingerprint } from './input.js'
import { keyTable } from './key-table.js'
import { checkRouteOptions, misuse, refuseSharedOperations, requireName } from './plugin-checks.js'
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
}

const plugin: FastifyPluginCallback<IdempotencyOptions> = (app, { pool, scope, onOutcome }, done) => {
  if (typeof pool?.connect !== 'function' || typeof scope !== 'function') {
    return done(misuse('register it with a pg pool and a scope function'))
  }
  refuseSharedOperations(app)

  const idempotent: Idempotent = function (this: FastifyInstance, options) {
    checkRouteOptions(options)
    const { operation, schema, handler, onMismatch, timeout, batch, ...routeOptions } = options
    const table = keyTable({
      pool,
      operation,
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
        timeoutMs: timeout ?? DATABASE_TIMEOUT_MS,
        scopeOf: (request) => ({
          tenant: requireName('scope(request)', scope(request)),
          path: fingerprintOf(request).path,
        }),
        inputOf: (request) => fingerprintOf(request).input,
      },
      {
        operation,
        schema,
        onMismatch: onMismatch ?? 'reject',
        onOutcome,
        validatorCompiler: strictValidation({ sharedSchemas: () => Object.values(this.getSchemas()) }),
      },
    )
    return {
      ...routeOptions,
      ...route,
      preParsing: [route.preParsing ?? [], takeFingerprint].flat(),
      config: { ...routeOptions.config, idempotentOperation: operation },
    }
  }
  app.decorate('idempotent', idempotent)
  done()
}

export const idempotency = fastifyPlugin(plugin, { name: 'idempotent-orders', fastify: '5.x' })
export default idempotency
