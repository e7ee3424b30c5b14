import { timingSafeEqual } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import type { FastifyInstance } from 'fastify'
import { Problem } from '../plugin/problem.ts'
import { UNAUTHORIZED } from '../orders/problems.ts'

const LOCAL_TENANT = 'default'
const TENANT_ID = /^[\x20-\x7e]{1,128}$/
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i

export const isLoopback = (host: string): boolean => LOOPBACK.test(host)

/** Sets `request.tenant` on the routes of `app`, or answers 401. */
export function requireTenant(app: FastifyInstance, gatewaySecrets: string[]): void {
  const secrets = gatewaySecrets.map((secret) => Buffer.from(secret))
  app.decorateRequest('tenant', '')
  app.addHook('onRequest', (request, reply, done) => {
    const tenant = secrets.length
      ? gatewayTenant(request.headers, secrets)
      : localTenant(request.headers, request.hostname)
    if (tenant instanceof Problem) {
      reply.header('www-authenticate', 'Bearer')
      return done(tenant)
    }
    request.tenant = tenant
    done()
  })
}

function gatewayTenant(headers: IncomingHttpHeaders, secrets: Buffer[]): string | Problem {
  const sent = Buffer.from(String(headers['x-gateway-secret'] ?? ''))
  if (!secrets.some((secret) => secret.length === sent.length && timingSafeEqual(secret, sent))) {
    return new Problem(UNAUTHORIZED, 'X-Gateway-Secret is missing or wrong. Call the service through its gateway.')
  }
  const tenant = headers['x-tenant-id']
  if (typeof tenant === 'string' && TENANT_ID.test(tenant)) return tenant
  return new Problem(UNAUTHORIZED, 'The gateway must set X-Tenant-Id to 1 to 128 printable ASCII characters.')
}

/**
 * Without a gateway secret nobody is authenticated, so only this machine's own callers may be served. An X-Tenant-Id
 * shows that a gateway is in front, whose tenants would all see each other's orders. A Host that is not local shows
 * a proxy, or a web page that has pointed its own DNS name at 127.0.0.1.
 */
function localTenant(headers: IncomingHttpHeaders, hostname: string): string | Problem {
  if (headers['x-tenant-id'] === undefined && isLoopback(hostname)) return LOCAL_TENANT
  return new Problem(
    UNAUTHORIZED,
    'Without GATEWAY_SECRET the service has one tenant and serves only localhost. ' +
      'Call it at localhost without X-Tenant-Id, or set GATEWAY_SECRET and use a gateway.',
  )
}
