import { Type } from 'typebox'
import type { FastifyInstance } from 'fastify'

const NewTransfer = Type.Object(
  { to: Type.String({ pattern: '^[a-z0-9-]{1,40}$' }), amount: Type.Integer({ minimum: 1, maximum: 2e9 }) },
  { additionalProperties: false },
)
const Transfer = Type.Object({ id: Type.Integer(), from: Type.String(), to: Type.String(), amount: Type.Integer() })
const Refusal = Type.Object({ message: Type.String() })

export function serveTransfers(app: FastifyInstance): void {
  app.post(
    '/transfers',
    app.idempotent({
      operation: 'createTransfer',
      schema: { body: NewTransfer, response: { 201: Transfer, 402: Refusal, 404: Refusal } },
      async handler({ accountId: from, body: { to, amount } }, tx) {
        // Locking in one order keeps opposite transfers from deadlocking.
        const { rows: accounts } = await tx.query<{ id: string; balance: string }>(
          'SELECT id, balance FROM accounts WHERE id IN ($1, $2) ORDER BY id FOR NO KEY UPDATE',
          [from, to],
        )
        // A 4xx stores nothing, so the same key can be tried again once there are funds.
        if (accounts.length < 2) return { status: 404, body: { message: `There is no other account named ${to}.` } }
        if (accounts.some(({ id, balance }) => id === from && Number(balance) < amount)) {
          return { status: 402, body: { message: 'The balance is too low.' } }
        }

        await tx.query(
          'UPDATE accounts SET balance = balance + CASE id WHEN $1 THEN -$3::int ELSE $3 END WHERE id IN ($1, $2)',
          [from, to, amount],
        )
        await tx.query('INSERT INTO outbox (recipient, message) VALUES ($1, $2)', [to, `${from} sent you ${amount}.`])
        const { rows } = await tx.query<{ id: number }>(
          'INSERT INTO transfers (sender, recipient, amount) VALUES ($1, $2, $3) RETURNING id',
          [from, to, amount],
        )
        return { status: 201, body: { id: rows[0]!.id, from, to, amount } }
      },
    }),
  )
}
