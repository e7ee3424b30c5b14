import { serialize } from '../idempotency/serialize.js'
import type { Call, KeyStore, Result } from '../idempotency/store.js'
import { DATABASE_TIMEOUT_MS } from '../postgres/connection.js'
import type { CreateQueue } from './create-queue.js'
import { lineOf, locationOf, toOrder, totalProblem, type OrderLine } from './order.js'
import { KEY_CONSTRAINT, type CreateResult } from './repository.js'
import type { NewOrder } from './schemas.js'

/** Keeps the key in the order's own row, from which the first response can always be rebuilt. */
export function orderRowStore(queue: CreateQueue, basePath: string): KeyStore<OrderLine> {
  function resultOf({ reply }: Call, { row, isNew }: NonNullable<CreateResult>): Result<OrderLine> {
    const body = toOrder({ ...row, status: 'pending', closed_at: null })
    const response = serialize(reply, { status: 201, body, headers: { location: locationOf(basePath, row.id) } })
    return { kind: isNew ? 'created' : 'found', input: lineOf(row), response }
  }

  return {
    keyConstraint: KEY_CONSTRAINT,
    timeoutMs: DATABASE_TIMEOUT_MS,
    scopeOf: ({ tenant }) => ({ tenant, path: '' }),
    inputOf: ({ body }) => totalProblem(body as NewOrder) ?? lineOf(body as NewOrder),
    async find(call) {
      const found = await queue.add({ tenant: call.tenant, key: call.key, deadline: call.deadline })
      return found && resultOf(call, found)
    },
    async write(call, line, isRetry) {
      const request = { tenant: call.tenant, key: call.key, line, deadline: call.deadline }
      return resultOf(call, (await (isRetry ? queue.addAside(request) : queue.add(request)))!)
    },
  }
}
