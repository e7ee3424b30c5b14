import { randomUUID } from 'node:crypto'
import type { FastifyInstance, FastifyReply, FastifyRequest, RouteOptions } from 'fastify'
import { digest, identityOf } from '../once/digest.ts'
import { KeyReused } from '../once/errors.ts'
import type { Address, Saved } from '../once/key-table-sql.ts'
import { keyTableOf } from '../once/key-table.ts'
import { requireName } from '../once/options.ts'
import { currentTransaction } from '../once/pool.ts'
import { batchedKeyTable } from '../once/shared-transactions.ts'
import type { LentTransaction } from '../once/transaction.ts'
import { deadlineIn } from '../postgres/connection.ts'
import { FINGERPRINT, Fingerprint, rememberInput, type Fingerprinted } from './fingerprint.ts'
import { HeldReply } from './held-reply.ts'
import { keyOf } from './key.ts'
import { answerProblem, asProblem } from './problem.ts'
import { countConflict, markAnswer } from './protocol.ts'
import type { RouteSettings } from './route-settings.ts'
import { bodyToSave, headersToSave, restore, unpack } from './saved-response.ts'
import type { IdempotencyOptions, RequestIdempotency } from './types.ts'

export const HELD_REPLY = Symbol('held reply')
type ProtectedRequest = Fingerprinted & { [HELD_REPLY]?: HeldReply }

/** The handler answered with a status that does not commit. One object serves all, since it needs no stack. */
const DECLINED = new Error('The handler answered with a status that rolls back.')

/** Wraps the route's handler in a transaction with its key. Its parser, validator, hooks and serializer stay the host's. */
export function protect(
  route: RouteOptions,
  settings: RouteSettings,
  { pool, scope, onOutcome }: IdempotencyOptions,
): void {
  const { handler, url } = route
  const { operation, timeout, isolation, commitOn, responseLimit } = settings
  const protocol = { ...settings, onOutcome }
  const keyTable = settings.batch ? batchedKeyTable(pool, timeout) : keyTableOf(pool)
  const takesBody = route.schema?.body !== undefined

  function identify(request: FastifyRequest, fingerprint: Fingerprint): { identity: string; address?: Address } {
    const key = keyOf(request, settings)
    if (key === undefined) return { identity: randomUUID() }
    const owner = requireName('scope(request)', scope(request))
    const pathValues = fingerprint.pathValues()
    const identity = identityOf(owner, operation, key, pathValues)
    const identityDigest = pathValues.length > 0 ? digest(identity) : undefined
    return { identity, address: { scope: owner, operation, pathDigest: fingerprint.pathDigest(), key, identityDigest } }
  }

  async function answer(
    server: FastifyInstance,
    request: ProtectedRequest,
    reply: FastifyReply,
    held: HeldReply,
  ): Promise<void> {
    const fingerprint = request[FINGERPRINT] as Fingerprint
    const { identity, address } = identify(request, fingerprint)
    const input = address ? fingerprint.inputDigest() : ''
    let restoreInput: (() => void) | undefined
    let payload: unknown
    const transactions: LentTransaction[] = []

    async function runHandler(transaction: LentTransaction): Promise<Saved> {
      if (restoreInput) restoreInput()
      else restoreInput = rememberInput(request)
      transactions.push(transaction)
      // A task that an earlier run started shares the request, and must not write in this run's transaction.
      request.idempotency = new Lent(
        () => transactions.find((own) => own === currentTransaction(pool)) ?? transaction,
        identity,
      )
      payload = unpack(
        reply,
        await held.record(
          () => handler.call(server, request, reply),
          (work) => transaction.enter(work),
        ),
      )

      const status = reply.statusCode
      if (status >= 400 && !commitOn.includes(status)) throw DECLINED
      const headers = headersToSave(reply, held.headersBefore)
      const body = address ? await transaction.enter(() => bodyToSave(payload, responseLimit)) : ''
      // A stream can be read only once.
      if (Buffer.isBuffer(body)) payload = body
      return { input, status, headers, body }
    }

    try {
      const { result, replayed } = await keyTable({
        identity,
        address,
        deadline: deadlineIn(timeout),
        isolation,
        run: runHandler,
      })
      if (replayed && held.hasRun) await held.discard()
      const location = result.headers.location as string | undefined
      if (address)
        markAnswer(reply, protocol, { status: result.status, location, replayed, mismatch: result.input !== input })
      if (replayed) held.replace(restore(reply, result))
      else held.release(payload)
    } catch (error) {
      if (error !== DECLINED) throw error
      held.release(payload)
    }
  }

  route.handler = async function (request: ProtectedRequest, reply) {
    const held = (request[HELD_REPLY] = new HeldReply(reply))
    try {
      await answer(this, request, reply, held)
    } catch (error) {
      const problem = asProblem(error)
      countConflict(request, protocol, error)
      // A reused key keeps the Location that names its first result.
      if (problem && !(error instanceof KeyReused)) await held.discard()
      if (problem) held.replace(answerProblem(reply, problem, error))
      else held.fail(error)
    }
    // Fastify would otherwise send again while an async hook is still at work.
    return reply.sent ? undefined : reply
  }

  // Fastify runs the app's hooks and then the route's. Ours are the first of the route's, so the app's onSend hooks
  // shape what is saved, and compression, which is a route hook, does not.
  route.preParsing = first(route.preParsing, (request: ProtectedRequest, _reply, _payload, done) => {
    request[FINGERPRINT] = new Fingerprint(request, url, takesBody)
    done()
  })
  route.preValidation = first(route.preValidation, (request: ProtectedRequest, _reply, done) => {
    request[FINGERPRINT]?.takeBody()
    done()
  })
  route.onSend = first(route.onSend, (request: ProtectedRequest, _reply, payload, done) => {
    if (request[HELD_REPLY]) request[HELD_REPLY].onSend(payload, done)
    else done(null, payload)
  })
  route.onError = first(route.onError, (request: ProtectedRequest, _reply, error, done) => {
    if (request[HELD_REPLY]) request[HELD_REPLY].onError(error, done)
    else done()
  })
}

function first<Hook>(others: Hook | Hook[] | undefined, ours: NoInfer<Hook>): Hook[] {
  return [ours, others ?? []].flat() as Hook[]
}

/** A class, because V8 keeps an object literal's getters in its old generation, and with them the whole request. */
class Lent implements RequestIdempotency {
  readonly #transaction: () => LentTransaction
  readonly keyFor: RequestIdempotency['keyFor']

  constructor(transaction: () => LentTransaction, identity: string) {
    this.#transaction = transaction
    this.keyFor = (name) => digest(`${identity}\0${requireName("keyFor's name", name)}`)
  }

  get tx(): RequestIdempotency['tx'] {
    return this.#transaction().tx
  }

  get signal(): AbortSignal {
    return this.#transaction().signal
  }
}
