// The service's log: JSON lines on standard output. A line names its request and tenant, and holds no query string and
// none of an order's text, since both can be personal data that a redaction would not reach.
import { stdout } from 'node:process'
import {
  LogController,
  type FastifyBaseLogger,
  type FastifyReply,
  type FastifyRequest,
  type FastifyServerOptions,
} from 'fastify'
import type { DatabaseError } from 'pg'
import { pathOf } from '../plugin/problem.ts'

const SLOW_REQUEST_MS = 1000
const MOST_UNWRITTEN_CHARACTERS = 4 * 1024 * 1024

/** Drops and counts the lines that a full disk or an unread pipe cannot take, so that the log never stops the service. */
export class LogOutput {
  droppedLines = 0

  constructor() {
    // Each failed write is counted by its own callback.
    stdout.on('error', () => {})
  }

  write(line: string): void {
    if (stdout.writableLength > MOST_UNWRITTEN_CHARACTERS) this.droppedLines++
    else stdout.write(line, (error) => error && this.droppedLines++)
  }
}

type RequestLog = FastifyBaseLogger & { request?: FastifyRequest }

/** A line for every request costs a third of the throughput, so `info` has only the slow ones. */
class QuietLog extends LogController {
  override incomingRequest(request: FastifyRequest): void {
    const log: RequestLog = request.log
    log.request = request
  }

  override requestCompleted(_error: unknown, { method, url, log }: FastifyRequest, reply: FastifyReply): void {
    const isSlow = reply.elapsedTime >= SLOW_REQUEST_MS
    if (!isSlow && log.level === 'info') return
    const line = { method, url: pathOf(url), status: reply.statusCode, duration_ms: Math.round(reply.elapsedTime) }
    if (isSlow) log.info(line, 'Slow request')
    else log.debug(line, 'Request')
  }

  // Fastify's own line for this quotes the whole URL.
  override headersAlreadySent(error: Error, { log }: FastifyRequest): void {
    log.warn({ err: error }, 'The reply was already sent')
  }
}

/** Keeps only the fields that hold no data: Postgres puts rows and parameters in an error's `detail` and `where`. */
function describeError(error: unknown): { type: string; message: string; stack: string; [field: string]: unknown } {
  if (!(error instanceof Error)) return { type: typeof error, message: String(error), stack: '' }
  const { code, table, column, constraint, routine } = error as Partial<DatabaseError>
  // JSON.parse quotes the text that it refuses, and so does Postgres in a data exception or a syntax error.
  const quotesData = error instanceof SyntaxError || /^(22|42601)/.test(code ?? '')
  const message = quotesData ? error.message.replace(/".*"/s, '"…"') : error.message
  const stack = (error.stack ?? '').replace(error.message, () => message)
  const cause = error.cause === undefined ? undefined : describeError(error.cause)
  return { type: error.constructor.name, message, stack, code, table, column, constraint, routine, cause }
}

export function logOptions(level: string, stream: LogOutput): FastifyServerOptions {
  return {
    logger: {
      level,
      stream,
      serializers: { err: describeError, req: ({ method, url }) => ({ method, url: pathOf(url) }) },
      mixin(_line, _level, log) {
        const { request } = log as RequestLog
        return { request_id: request?.id, tenant: request?.tenant || undefined }
      },
    },
    logController: new QuietLog(),
    // A real child logger serializes its fields for every request. This one leaves that to `mixin`, for the few that log.
    childLoggerFactory: (log) => Object.create(log) as RequestLog,
  }
}
