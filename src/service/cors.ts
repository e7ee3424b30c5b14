import cors from '@fastify/cors'
import type { FastifyInstance } from 'fastify'

export async function allowOrigins(app: FastifyInstance, origins: string[]): Promise<void> {
  if (origins.length === 0) return
  // As a browser writes them: in lower case, with no default port or slash.
  const allowed = origins.map((origin) => new URL(origin).origin)
  await app.register(cors, {
    // Given the list itself, the plugin would send some CORS headers to every origin.
    origin: (origin, done) => done(null, allowed.includes(origin ?? '')),
    methods: ['GET', 'POST'],
    allowedHeaders: ['Authorization', 'Content-Type', 'Idempotency-Key', 'Prefer', 'X-Request-Id'],
    exposedHeaders: ['Idempotent-Mismatch', 'Idempotent-Replayed', 'Location', 'Retry-After', 'X-Request-Id'],
    // Its refusal of an incomplete preflight is plain text, and every error here is a problem.
    strictPreflight: false,
  })
}
