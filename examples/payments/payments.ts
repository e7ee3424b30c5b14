import { Type, type Static } from 'typebox'
import type { NodePgDatabase } from 'drizzle-orm/node-postgres'
import type { FastifyInstance } from 'fastify'
import type { Charge } from './provider.ts'
import { payments } from './tables.ts'

const NewPayment = Type.Object({ card: Type.String(), amount: Type.Integer({ minimum: 1, maximum: 1e8 }) })

export function servePayments(app: FastifyInstance, db: NodePgDatabase, providerUrl: string): void {
  app.post<{ Body: Static<typeof NewPayment> }>(
    '/payments',
    // A decline is a result too. With `commitOn`, its row is kept, and a retry gets the same 402.
    { schema: { body: NewPayment }, config: { idempotent: { operation: 'createPayment', commitOn: [402] } } },
    async ({ customer, body: { card, amount }, idempotency }, reply) => {
      // No rollback undoes a charge. After a crash the retry runs this again, with the same key, and gets the same charge.
      // The call comes before the first query, so no connection is held while the provider takes its time.
      const response = await fetch(`${providerUrl}/charges`, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'idempotency-key': idempotency.keyFor('charge') },
        body: JSON.stringify({ card, amount }),
        signal: idempotency.signal,
      })
      if (!response.ok) return reply.code(502).send({ message: `The provider answered ${response.status}.` })
      const { id: charge, status } = (await response.json()) as Charge

      const [payment] = await db.insert(payments).values({ customer, charge, status, amount }).returning()
      return reply.code(status === 'paid' ? 201 : 402).send(payment)
    },
  )
}
