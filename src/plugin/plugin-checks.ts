import type { FastifyInstance } from 'fastify'
import type { IdempotentRouteOptions, IdempotentSchema } from './plugin-types.js'

declare module 'fastify' {
  interface FastifyContextConfig {
    idempotentOperation?: string
  }
}

/** Without NUL and lone surrogates, Postgres stores a name as it is, so two never become one. */
const STORABLE_NAME = /^(?=.*\S)[^\0\p{Surrogate}]{1,255}$/su
const LONGEST_TIMEOUT_MS = 24 * 60 * 60 * 1000
const ROUTE_OPTIONS = /^(operation|schema|handler|onMismatch|timeout|batch|onRequest|preHandler|bodyLimit|config)$/

export const misuse = (rule: string): TypeError => new TypeError(`idempotency: ${rule}`)

export function requireName(option: string, name: unknown): string {
  if (typeof name === 'string' && STORABLE_NAME.test(name)) return name
  throw misuse(`${option} must be a string of 1 to 255 characters that is not blank`)
}

/** For callers without types. A hook that was dropped in silence could be their authentication. */
export function checkRouteOptions(options: Omit<IdempotentRouteOptions<IdempotentSchema>, 'handler'>): void {
  const { operation, onMismatch = 'reject', timeout = 1 } = options
  const unknown = Object.keys(options).find((name) => !ROUTE_OPTIONS.test(name))
  requireName('operation', operation)
  if (unknown) throw misuse(`${operation} has the option ${unknown}, which a protected route does not take`)
  if (!['reject', 'replay'].includes(onMismatch)) throw misuse("onMismatch must be 'reject' or 'replay'")
  if (!(timeout >= 1 && timeout <= LONGEST_TIMEOUT_MS)) throw misuse('timeout must be from 1 ms to a day')
}

/** By server, since an app may register the plugin in several of its scopes. */
const routesByOperation = new WeakMap<object, Map<string, object>>()

/** Two routes with one operation would replay each other's responses. */
export function refuseSharedOperations(app: FastifyInstance): void {
  const routes = routesByOperation.get(app.server) ?? new Map<string, object>()
  routesByOperation.set(app.server, routes)
  app.addHook('onRoute', (route) => {
    const operation = route.config?.idempotentOperation
    if (operation === undefined) return
    if (!/^(POST|PUT|PATCH|DELETE)$/.test(String(route.method))) {
      throw misuse(`${operation} must have one method: POST, PUT, PATCH or DELETE`)
    }
    if ((routes.get(operation) ?? route) !== route) throw misuse(`two routes have the operation ${operation}`)
    routes.set(operation, route)
  })
}
