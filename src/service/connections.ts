// What the service does about a connection as a whole: one that is new, stalls, pipelines or does not speak HTTP.
import { randomUUID } from 'node:crypto'
import { STATUS_CODES, type IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { ConnectionError, FastifyHttpOptions, FastifyInstance } from 'fastify'
import { MALFORMED_REQUEST, Problem, PROBLEM_MEDIA_TYPE, RETRY_ADVICE, UNAVAILABLE } from '../plugin/problem.ts'
import { deadlineIn, timeLeft } from '../postgres/connection.ts'
import type { Pause } from '../postgres/limiter.ts'

const REQUEST_ARRIVAL_MS = 10_000
// Longer than a request may take to arrive or to be answered, so that only a caller who has stopped reading meets it.
const STALL_MS = 12_000
// Longer than a gateway's 60 s, so that the gateway never sends on a connection that we are closing.
const KEEP_ALIVE_MS = 72_000
const MOST_PIPELINED_REQUESTS = 32
// A pause may end when it has had both. On a slow machine, work that began before it can use up its time in one turn.
const ACCEPT_PAUSE_MS = 250
const ACCEPT_PAUSE_TURNS = 64

const UNREADABLE: Record<string, string> = {
  ERR_HTTP_REQUEST_TIMEOUT: 'The request did not arrive in time. Send it again without pausing.',
  HPE_HEADER_OVERFLOW: 'The URL and headers are too large. Send fewer or shorter ones.',
}

/** Each connection's latest request that was answered, as a refused one is, before all of it had arrived. */
const answeredEarly = new WeakMap<Socket, IncomingMessage>()
/** Each connection's latest request that we kept waiting. If its body is late, that may be no fault of the caller's. */
const heldBack = new WeakMap<Socket, IncomingMessage>()

export const noteHeldBack = (request: IncomingMessage): void => void heldBack.set(request.socket, request)

export const CONNECTION_OPTIONS = {
  connectionTimeout: STALL_MS,
  keepAliveTimeout: KEEP_ALIVE_MS,
  requestTimeout: REQUEST_ARRIVAL_MS,
  http: {
    headersTimeout: REQUEST_ARRIVAL_MS,
    connectionsCheckingInterval: 1000,
    requireHostHeader: false,
    // Node's default of 64 KiB doubles what a request that waits has read of its body.
    highWaterMark: 16 * 1024,
  },
  clientErrorHandler: handleClientError,
} satisfies FastifyHttpOptions<FastifyInstance['server']>

/**
 * Starts a pipelined request only once the answer before it has been sent. Node would run them all at once, and keep
 * every answer in memory for a caller who reads none.
 */
export function serveInTurn(app: FastifyInstance): void {
  const waiting = new WeakMap<Socket, number>()
  app.addHook('onRequest', ({ socket }, reply, done) => {
    // Node gives a response the socket when its turn comes.
    if (reply.raw.socket) return done()
    const ahead = waiting.get(socket) ?? 0
    if (ahead >= MOST_PIPELINED_REQUESTS) return void socket.destroy()
    waiting.set(socket, ahead + 1)
    reply.raw.once('socket', () => {
      waiting.set(socket, (waiting.get(socket) ?? 1) - 1)
      // Node is still handing the socket over, and does so even if the caller has gone.
      queueMicrotask(() => socket.destroyed || done())
    })
  })
  app.addHook('onResponse', ({ raw, socket }, _reply, done) => {
    if (!raw.complete) answeredEarly.set(socket, raw)
    done()
  })
}

/**
 * Node accepts only one connection in each turn of the event loop, so on a busy replica a caller could wait for seconds
 * behind another tenant's new connections. Heavy work therefore pauses while they come in, which keeps the turns short.
 * After each pause it goes on for as long again, or one tenant that kept reconnecting would starve the work of all.
 */
export function pauseWhileAccepting({ server }: FastifyInstance): Pause {
  let hasAccepted = false
  let accepting: Promise<void> | undefined
  let workUntil = 0
  async function untilNoneIsAccepted(): Promise<void> {
    const start = performance.now()
    const elapsed = (): number => performance.now() - start
    await nextTurn()
    for (let turns = 0; hasAccepted && (turns < ACCEPT_PAUSE_TURNS || elapsed() < ACCEPT_PAUSE_MS); turns++) {
      hasAccepted = false
      await nextTurn()
    }
    workUntil = deadlineIn(elapsed())
    accepting = undefined
  }
  server.on('connection', () => {
    hasAccepted = true
    if (timeLeft(workUntil) <= 0) accepting ??= untilNoneIsAccepted()
  })
  return () => accepting
}

function whyUnreadable({ code }: ConnectionError, socket: Socket): Problem {
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT' && heldBack.get(socket)?.complete === false) {
    return new Problem(UNAVAILABLE, `The replica was busy, and had not read the whole body in time. ${RETRY_ADVICE}`)
  }
  const detail = UNREADABLE[code] ?? 'The message is not valid HTTP/1.1. Check its request line and headers.'
  return new Problem(MALFORMED_REQUEST, detail)
}

/** Answers a message that Node could not read as HTTP, for which there is no request or reply. */
function handleClientError(this: FastifyInstance, error: ConnectionError, socket: Socket): void {
  // A caller would take an answer that it has not asked for as the answer to its next request.
  const awaitsAnswer = socket.bytesRead > 0 && answeredEarly.get(socket)?.complete !== false
  if (socket.writable && awaitsAnswer) {
    const id = randomUUID()
    const problem = whyUnreadable(error, socket)
    const { status, code, retryAfterSeconds } = problem.kind
    const body = problem.serialize(id)
    this.log.info({ request_id: id, status, code }, problem.message)
    socket.write(
      `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: ${PROBLEM_MEDIA_TYPE}\r\n` +
        (retryAfterSeconds ? `retry-after: ${retryAfterSeconds}\r\n` : '') +
        `content-length: ${Buffer.byteLength(body)}\r\nx-request-id: ${id}\r\n\r\n${body}`,
    )
  }
  socket.destroy()
}
