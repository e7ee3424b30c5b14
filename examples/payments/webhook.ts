import { Type, type Static } from 'typebox'
import { eq, sql } from 'drizzle-orm'
import type { NodePgDatabase } from 'drizzle-orm/node-postgres'
import type { FastifyInstance } from 'fastify'
import { payments } from './tables.ts'

const RefundEvent = Type.Object({ id: Type.String(), charge: Type.String(), amount: Type.Integer({ minimum: 1 }) })

export function serveWebhook(app: FastifyInstance, db: NodePgDatabase): void {
  app.post<{ Body: Static<typeof RefundEvent> }>(
    '/webhooks/refunds',
    // A provider may deliver an event many times, and sends no Idempotency-Key. The event's id is the key.
    {
      schema: { body: RefundEvent },
      config: { idempotent: { operation: 'recordRefund', key: ({ body }) => body.id } },
    },
    async ({ body: { charge, amount } }, reply) => {
      const { rowCount } = await db
        .update(payments)
        .set({ refunded: sql`${payments.refunded} + ${amount}` })
        .where(eq(payments.charge, charge))
      // An event can arrive before its payment has committed. A 404 stores no key, so the next delivery counts.
      return reply.code(rowCount ? 204 : 404).send()
    },
  )
}
