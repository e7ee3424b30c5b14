import { Transform, type Readable } from 'node:stream'
import type { FastifyInstance, FastifyRequest } from 'fastify'
import type { OrderMetrics } from '../orders/context.js'
import { answerProblem, Problem, RETRY_ADVICE, UNAVAILABLE } from '../plugin/problem.js'
import { FairShares, type Claim } from './fair-shares.js'

declare module 'fastify' {
  interface FastifyRequest {
    claim: Claim | null
  }
}

const MIB = 1024 * 1024
/** A tenant that is alone can hold half of each, which is more than one process can keep busy. */
export const CAPACITY = { requests: 2048, bodyBytes: 32 * MIB, responseBytes: 32 * MIB }
// Below this, the limit on requests is limit enough.
const SMALL_RESPONSE_CHARACTERS = 8 * 1024

// Made once, because a refusal must cost less than the request that it refuses.
const pastShare = (what: string): Problem =>
  new Problem(UNAVAILABLE, `This tenant has its whole share of ${what}. ${RETRY_ADVICE}`)
const TOO_MANY_REQUESTS = pastShare('open requests')
const TOO_MANY_BODIES = pastShare('open request bodies')
const TOO_MANY_RESPONSES = pastShare('responses that wait to be read')

/**
 * Answers 503 at once to a tenant that holds its share of the replica. This bounds every queue behind it: half-read
 * bodies, the next batch, waits for a key or for the pool, and answers that nobody reads.
 */
export function shareReplica(app: FastifyInstance, metrics: OrderMetrics): void {
  const shares = new FairShares(CAPACITY)
  metrics.watch('open_requests', 'Order requests whose answer is not yet sent.', () => shares.total.requests)
  metrics.watch('open_body_bytes', "Bytes of those requests' bodies.", () => shares.total.bodyBytes)
  metrics.watch('unsent_response_bytes', 'Bytes of large answers not yet sent.', () => shares.total.responseBytes)

  app.decorateRequest('claim', null)
  app.addHook('onRequest', (request, _reply, done) => {
    // A tenant's reads and writes have separate shares, so that its reads cannot lock its writes out.
    const isWrite = request.method === 'POST'
    const claim = (request.claim = shares.claim(`${isWrite ? 'write' : 'read'} ${request.tenant}`))
    if (!claim.take('requests', 1)) return done(TOO_MANY_REQUESTS)
    if (!isWrite) return done(claim.hasRoom('responseBytes') ? undefined : TOO_MANY_RESPONSES)
    done(claim.take('bodyBytes', declaredBytes(request)) ? undefined : TOO_MANY_BODIES)
  })

  app.addHook('preParsing', ({ claim, headers }, _reply, body, done) => {
    done(null, claim && headers['transfer-encoding'] ? metered(body, claim) : body)
  })

  app.addHook('onSend', ({ claim, socket }, reply, payload, done) => {
    if (!claim) return done()
    // Not as soon as the caller has gone, since the request's work goes on until this hook.
    if (socket.destroyed) claim.release()
    else reply.raw.on('close', () => claim.release())

    const isLarge = typeof payload === 'string' && payload.length > SMALL_RESPONSE_CHARACTERS
    if (!isLarge || socket.destroyed || claim.take('responseBytes', Buffer.byteLength(payload))) return done()
    // A write may have committed by now. A 503 leaves that open, and the retry is a replay.
    for (const name of ['location', 'idempotent-replayed', 'idempotent-mismatch']) reply.removeHeader(name)
    done(null, answerProblem(reply, TOO_MANY_RESPONSES))
  })
}

/** A longer body than the limit is never kept, and must not take the room of others. */
const declaredBytes = ({ headers, server }: FastifyRequest): number =>
  Math.min(Number(headers['content-length'] ?? 0), server.initialConfig.bodyLimit ?? Infinity)

/** A chunked body declares no length, so it is counted as it arrives. */
function metered(body: Readable, claim: Claim): Readable {
  const meter = new Transform({
    transform: (chunk: Buffer, _encoding, next) =>
      next(claim.take('bodyBytes', chunk.length) ? null : TOO_MANY_BODIES, chunk),
  })
  // Unlike `pipeline`, this leaves the connection open for the refusal, and lets the rest of the body flow away.
  meter.on('error', () => body.unpipe(meter).resume())
  return body.on('error', (error) => meter.destroy(error)).pipe(meter)
}
