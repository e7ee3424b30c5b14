import { setTimeout as sleep } from 'node:timers/promises'
import type { FastifyInstance } from 'fastify'
import { Problem, UNAVAILABLE } from '../plugin/problem.ts'

declare module 'fastify' {
  interface FastifyInstance {
    /** Fails `/readyz`, serves a moment longer, then closes once the open requests are answered. */
    drain: () => Promise<void>
  }
}

// Time for a gateway to be told, on each busy connection, to stop using it.
const DRAIN_NOTICE_MS = 1000
const DRAIN_LIMIT_MS = 11_000

export function serveHealth(app: FastifyInstance, checkDatabase: () => Promise<void>): void {
  let draining = false
  // Anyone may ask for /readyz, so those who ask at once share one check, and one connection.
  let checking: Promise<void> | undefined

  app.get('/healthz', { schema: { hide: true } }, () => ({ status: 'ok' }))
  app.get('/readyz', { schema: { hide: true } }, async () => {
    if (draining) throw new Problem(UNAVAILABLE, 'This replica is shutting down. Use another.')
    await (checking ??= checkDatabase().finally(() => (checking = undefined)))
    return { status: 'ok' }
  })

  // Otherwise keep-alive connections would hold the process open.
  app.addHook('onSend', (_request, reply, _payload, done) => {
    if (draining) reply.header('connection', 'close')
    done()
  })

  app.decorate('drain', async () => {
    draining = true
    await sleep(DRAIN_NOTICE_MS)
    // Only a stalled caller lasts this long, since every request has a deadline.
    const limit = setTimeout(() => app.server.closeAllConnections(), DRAIN_LIMIT_MS)
    await app.close()
    clearTimeout(limit)
  })
}
