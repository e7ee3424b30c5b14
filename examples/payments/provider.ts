// A stand-in for a payment provider. Like a real one, it is slow, and it charges once for each Idempotency-Key.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import fastify from 'fastify'

export interface Charge {
  id: string
  card: string
  amount: number
  status: 'paid' | 'declined'
}

const { PORT = 3003, LONGEST_DELAY_MS = 3000 } = process.env
const charges = new Map<string, Charge>()
const app = fastify()

app.post<{ Body: Pick<Charge, 'card' | 'amount'> }>('/charges', async ({ headers, body: { card, amount } }, reply) => {
  const key = String(headers['idempotency-key'] ?? randomUUID())
  const charge = charges.get(key) ?? { id: randomUUID(), card, amount, status: card === 'empty' ? 'declined' : 'paid' }
  if (charge.card !== card || charge.amount !== amount) return reply.code(422).send({ message: 'The key was reused.' })
  charges.set(key, charge)
  await sleep(Math.random() * Number(LONGEST_DELAY_MS))
  return charge
})

app.get('/charges', () => [...charges.values()])

console.log(`Provider listening at ${await app.listen({ host: '127.0.0.1', port: Number(PORT) })}`)
