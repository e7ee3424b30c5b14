import { finished, Transform } from 'node:stream'
import type { FastifyInstance, FastifyRequest } from 'fastify'
import { BODY_LIMIT_BYTES } from '../orders/body.ts'
import type { OrderMetrics } from '../orders/context.ts'
import { answerProblem, MALFORMED_REQUEST, Problem, RETRY_ADVICE, UNAVAILABLE } from '../plugin/problem.ts'
import type { Pause } from '../postgres/limiter.ts'
import { noteHeldBack } from './connections.ts'
import { FairShares, type Holding } from './fair-shares.ts'
import { Pacer } from './pacer.ts'

declare module 'fastify' {
  interface FastifyRequest {
    holding: Holding | null
  }
}

const MIB = 1024 * 1024
/** A tenant that is alone can hold half of each, which is more than one process can keep busy. */
export const CAPACITY = { requests: 2048, bodyBytes: 32 * MIB, responseBytes: 32 * MIB }
// Below this, the limit on requests is limit enough.
const SMALL_RESPONSE_CHARACTERS = 8 * 1024
/** In bytes of parsing. A refusal is logged and answered, and its body still has to be read. */
const refusalCost = (bodyBytes: number): number => 4096 + bodyBytes / 16

// Made once, because a refusal must cost less than the request that it refuses.
const pastShare = (what: string): Problem =>
  new Problem(UNAVAILABLE, `This tenant has its whole share of ${what}. ${RETRY_ADVICE}`)
const TOO_MANY_REQUESTS = pastShare('open requests')
const TOO_MANY_BODIES = pastShare('open request bodies')
const TOO_MANY_RESPONSES = pastShare('responses that wait to be read')
const CALLER_GONE = new Problem(MALFORMED_REQUEST, 'The connection closed before the body was read.')

/**
 * Answers 503 to a tenant that holds its share of the replica. This bounds every queue behind it: half-read bodies,
 * the next batch, waits for a key or for the pool, and answers that nobody reads.
 */
export function shareReplica(app: FastifyInstance, metrics: OrderMetrics, pause: Pause): void {
  const shares = new FairShares(CAPACITY)
  const pacer = new Pacer(pause)
  metrics.watch('open_requests', 'Order requests whose answer is not yet sent.', () => shares.total.requests)
  metrics.watch('open_body_bytes', "Bytes of those requests' bodies.", () => shares.total.bodyBytes)
  metrics.watch('unsent_response_bytes', 'Bytes of large answers not yet sent.', () => shares.total.responseBytes)

  function pace(request: FastifyRequest, bytes: number, start: () => void): void {
    if (pacer.isSpent(request.tenant)) noteHeldBack(request.raw)
    pacer.run(request, bytes, start)
  }

  function refuse(request: FastifyRequest, bodyBytes: number, answer: () => void): void {
    // No share counts a refused body, so it is discarded as it arrives. Holding the answer back is what slows its sender.
    request.raw.resume()
    pace(request, refusalCost(bodyBytes), answer)
  }

  app.decorateRequest('holding', null)
  app.addHook('onRequest', (request, _reply, done) => {
    // A tenant's reads and writes have separate shares, so that its reads cannot lock its writes out.
    const { method, tenant } = request
    const isWrite = method === 'POST'
    const holding = (request.holding = shares.hold(`${isWrite ? 'write' : 'read'} ${tenant}`))
    // A longer body than the limit is never kept, and must not take the room of others.
    const bytes = Math.min(Number(request.headers['content-length'] ?? 0), BODY_LIMIT_BYTES)
    if (!holding.take('requests', 1)) return refuse(request, bytes, () => done(TOO_MANY_REQUESTS))
    if (!isWrite) return holding.hasRoom('responseBytes') ? done() : refuse(request, 0, () => done(TOO_MANY_RESPONSES))
    if (!holding.take('bodyBytes', bytes)) return refuse(request, bytes, () => done(TOO_MANY_BODIES))
    // Fastify would wait for ever for the body of a caller who has left in the meantime.
    pace(request, bytes, () => done(request.socket.destroyed ? CALLER_GONE : undefined))
  })

  app.addHook('preParsing', (request, _reply, body, done) => {
    const { holding, headers } = request
    if (!holding || !headers['transfer-encoding']) return done()
    // A chunked body declares no length, so it is counted and paced as it arrives.
    const meter = new Transform({
      transform(chunk: Buffer, _encoding, next) {
        if (holding.take('bodyBytes', chunk.length)) pace(request, chunk.length, () => next(null, chunk))
        else next(TOO_MANY_BODIES)
      },
    })
    // Unlike `pipeline`, this leaves the connection open for the refusal, and lets the rest of the body flow away.
    // The meter may also end with no error, because Fastify destroys it when the body is too large.
    finished(meter, () => body.unpipe(meter).resume())
    done(null, body.on('error', (error) => meter.destroy(error)).pipe(meter))
  })

  // An invalid body can be twenty times as large once it is parsed, and its request only waits to hear of a replay.
  app.addHook('preHandler', (request, _reply, done) => {
    if (request.validationError) request.body = undefined
    done()
  })

  app.addHook('onSend', ({ holding, socket }, reply, payload, done) => {
    if (!holding) return done()
    // Not as soon as the caller has gone, since the request's work goes on until this hook.
    if (socket.destroyed) holding.release()
    else reply.raw.on('close', () => holding.release())

    const isLarge = typeof payload === 'string' && payload.length > SMALL_RESPONSE_CHARACTERS
    if (!isLarge || socket.destroyed || holding.take('responseBytes', Buffer.byteLength(payload))) return done()
    // A write may have committed by now. A 503 leaves that open, and the retry is a replay.
    for (const name of ['location', 'idempotent-replayed', 'idempotent-mismatch']) reply.removeHeader(name)
    done(null, answerProblem(reply, TOO_MANY_RESPONSES))
  })
}
