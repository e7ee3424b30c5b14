import { AsyncResource } from 'node:async_hooks'
import type { IncomingHttpHeaders } from 'node:http'
import type { Readable } from 'node:stream'
import type { FastifyRequest, preParsingHookHandler, preValidationHookHandler } from 'fastify'
import secureJson from 'secure-json-parse'
import { validationFailed } from './field-errors.js'
import { MALFORMED_REQUEST, PAYLOAD_TOO_LARGE, Problem, UNSUPPORTED_MEDIA_TYPE } from './problem.js'

const JSON_MEDIA_TYPE = /^application\/json\s*(;|$)/i
const NO_INPUT = /^\s*(\{\s*\}\s*)?$/
const utf8 = new TextDecoder('utf-8', { fatal: true })

/** What tells Fastify that there is a body. */
const BODY_HEADERS = ['content-type', 'content-length', 'transfer-encoding']

const READ = Symbol('body read')
type ReadRequest = FastifyRequest & { [READ]?: { hidden: IncomingHttpHeaders; problem?: Problem } }

/**
 * Route hooks that parse a JSON body but hold back any complaint about it, because a replay must
 * survive a bad body. Fastify's parsers cannot do that: they answer at once, before authentication
 * in a later hook. So the body is read here, and hidden from Fastify until its parsing step is past.
 */
export function lenientJsonBody(takesBody: boolean): {
  preParsing: preParsingHookHandler
  preValidation: preValidationHookHandler
} {
  return {
    preParsing(request: ReadRequest, _reply, payload, done) {
      // A stream's events do not run in the request's AsyncLocalStorage context, and later hooks must.
      const context = new AsyncResource('json-body')
      readBytes(payload, request.routeOptions.bodyLimit, (bytes) => {
        if (bytes instanceof Problem) return context.runInAsyncScope(done, null, bytes)
        const body = parse(bytes, request.headers['content-type'], takesBody)
        const problem = body instanceof Problem ? body : undefined
        if (!problem) request.body = body
        request[READ] = { hidden: hideBody(request.raw.headers), problem }
        context.runInAsyncScope(done, null, null)
      })
    },
    preValidation(request: ReadRequest, _reply, done) {
      Object.assign(request.raw.headers, request[READ]?.hidden)
      done()
    },
  }
}

/** Why the body could not be parsed, if it could not. */
export const bodyProblem = (request: ReadRequest): Problem | undefined => request[READ]?.problem

function hideBody(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const hidden: IncomingHttpHeaders = {}
  for (const name of BODY_HEADERS) {
    if (headers[name] === undefined) continue
    hidden[name] = headers[name]
    headers[name] = undefined
  }
  return hidden
}

function readBytes(payload: Readable, limit: number, done: (bytes: Buffer | Problem) => void): void {
  const chunks: Buffer[] = []
  let size = 0
  let isDone = false
  const finish = (result: Buffer | Problem): void => {
    isDone = true
    done(result)
  }
  // An earlier hook may have paused the stream, or replaced it with one of strings.
  payload.resume().on('data', (chunk: Buffer | string) => {
    // Past the limit, the rest flows away. Closing instead could reset the connection before the answer arrives.
    if (isDone) return
    const bytes = typeof chunk === 'string' ? Buffer.from(chunk) : chunk
    size += bytes.length
    if (size <= limit) chunks.push(bytes)
    else finish(new Problem(PAYLOAD_TOO_LARGE, `The body is over ${limit} bytes. Send a smaller one.`))
  })
  payload.on('end', () => isDone || finish(Buffer.concat(chunks)))
  payload.on('error', () => isDone || finish(new Problem(MALFORMED_REQUEST, 'The body was cut short. Send it again.')))
}

function parse(bytes: Buffer, contentType: string | undefined, takesBody: boolean): unknown {
  if (!takesBody && NO_INPUT.test(bytes.toString())) return undefined
  if (bytes.length === 0) return new Problem(MALFORMED_REQUEST, 'The body is empty. Send a JSON body.')
  if (!JSON_MEDIA_TYPE.test(contentType ?? '')) {
    return new Problem(UNSUPPORTED_MEDIA_TYPE, 'Send the body as JSON, with Content-Type: application/json.')
  }

  let body: unknown
  try {
    body = JSON.parse(utf8.decode(bytes))
  } catch (error) {
    return new Problem(MALFORMED_REQUEST, `Send the body as uncompressed JSON in UTF-8. ${(error as Error).message}.`)
  }
  if (typeof body === 'object' && body !== null && secureJson.scan(body, { safe: true }) === null) {
    const message = 'must not have a field named __proto__ or constructor.prototype'
    return validationFailed([{ field: 'body', code: 'invalid', message }])
  }
  return takesBody ? body : unwantedInput(body)
}

function unwantedInput(body: unknown): Problem {
  const names = typeof body === 'object' && body !== null && !Array.isArray(body) ? Object.keys(body) : ['body']
  const message = 'is not wanted: this route takes no input, so send no body or {}'
  return validationFailed(names.map((field) => ({ field, code: 'unknown', message })))
}
