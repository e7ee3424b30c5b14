import type { FastifyInstance, FastifyPluginCallback, FastifyReply, FastifyRequest, RouteOptions } from 'fastify'
import fastifyPlugin from 'fastify-plugin'
import { misuse } from '../once/options.ts'
import { isTransactional } from '../once/pool.ts'
import { describeRoute } from './describe.ts'
import { FINGERPRINT } from './fingerprint.ts'
import { ROUTE_OPTIONS, settingsOf, type RouteSettings } from './route-settings.ts'
import { HELD_REPLY, protect } from './route.ts'
import type { HandlerResponse, IdempotencyOptions, Idempotent, IdempotentOptions } from './types.ts'

export { migration, prune, TransactionalPool, type Isolation, type Transaction } from '../once/index.ts'
export type { Outcome } from './protocol.ts'
export type { IdempotencyOptions, IdempotentOptions, IdempotentRouteOptions, RequestIdempotency } from './types.ts'

/** On a route: what `app.idempotent` asks for. It is not in `config`, which a spread of route options could replace. */
const SETTINGS = Symbol('idempotent settings')
/** In a route's config: the plugin has seen this route. */
const PROTECTED = Symbol('protected')
/** On an instance: the nearest registration of the plugin, since an app may have one in each of several scopes. */
const REGISTRATION = Symbol('idempotency registration')

const notSeen = (): Error =>
  misuse(
    'this route was declared before the plugin had loaded, or outside its scope: await app.register(idempotency) first',
  )

const plugin: FastifyPluginCallback<IdempotencyOptions> = (app, options, done) => {
  if (typeof options.pool?.connect !== 'function' || typeof options.scope !== 'function') {
    return done(misuse('register it with a pg pool and a scope function'))
  }
  const operations = watchApp(app)
  const protectedRoutes: [RouteOptions, RouteSettings][] = []
  app.decorate(REGISTRATION, options)
  app.decorate('idempotent', idempotent)
  for (const name of ['idempotency', FINGERPRINT, HELD_REPLY])
    if (!app.hasRequestDecorator(name)) app.decorateRequest(name, undefined)

  app.addHook('onRoute', function (route: RouteOptions & { [SETTINGS]?: RouteSettings }) {
    const asked = route.config?.idempotent
    const settings = route[SETTINGS] ?? (asked && settingsOf(asked))
    if (!settings || this.getDecorator(REGISTRATION) !== options) return
    const { operation } = settings
    if (asked && !isTransactional(options.pool)) {
      throw misuse(
        `${operation} has config.idempotent, so the pool must be a TransactionalPool, or its writes would commit apart from the key`,
      )
    }
    if (asked && route[SETTINGS]) throw misuse(`${operation} has both app.idempotent and config.idempotent`)
    if (!/^(POST|PUT|PATCH|DELETE)$/.test(String(route.method))) {
      throw misuse(`${operation} must have one method: POST, PUT, PATCH or DELETE`)
    }
    // They would replay each other's responses.
    if (operations.has(operation)) throw misuse(`two routes have the operation ${operation}`)
    operations.add(operation)

    protect(route, settings, options)
    route.config = Object.assign({ [PROTECTED]: true }, route.config)
    protectedRoutes.push([route, settings])
  })
  // By now Fastify has compiled each route's own schema, so these additions reach only @fastify/swagger.
  app.addHook('onReady', (done) => {
    for (const [route, settings] of protectedRoutes) route.schema = describeRoute(route.schema, settings)
    done()
  })
  done()
}

const operationsByApp = new WeakMap<object, Set<string>>()

/** Makes any route of the whole app fail if it asks for protection that it has not got. Returns the app's operations. */
function watchApp(scope: FastifyInstance): Set<string> {
  const parent = Object.getPrototypeOf(scope) as Partial<FastifyInstance>
  if (parent.addHook) return watchApp(parent as FastifyInstance)

  const known = operationsByApp.get(scope)
  if (known) return known
  scope.addHook('onRequest', (request, _reply, done) => {
    const { config } = request.routeOptions
    done(config.idempotent && !(PROTECTED in config) ? notSeen() : undefined)
  })
  const operations = new Set<string>()
  operationsByApp.set(scope, operations)
  return operations
}

const idempotent: Idempotent = ({ handler, batch, ...options }) => {
  const entries = Object.entries(options)
  const own = Object.fromEntries(entries.filter(([name]) => ROUTE_OPTIONS.includes(name)))
  return {
    ...Object.fromEntries(entries.filter(([name]) => !(name in own))),
    [SETTINGS]: settingsOf(own as unknown as IdempotentOptions, batch),
    async handler(request: FastifyRequest, reply: FastifyReply) {
      if (!request.idempotency) throw notSeen()
      const response = (await handler(request as never, request.idempotency.tx)) as HandlerResponse | undefined
      const { status = 0, body, headers = {} } = response ?? {}
      if (!Number.isInteger(status) || status < 200 || status > 599) {
        throw new TypeError('The handler must return { status, body }, with a status from 200 to 599.')
      }
      reply.code(status).headers(headers)
      return body
    },
  }
}

export const idempotency = fastifyPlugin(plugin, { name: 'idempotent-orders', fastify: '5.x' })
export default idempotency
