import type { IncomingHttpHeaders } from 'node:http'
import type { Readable } from 'node:stream'
import type { FastifyRequest, preParsingHookHandler, preValidationHookHandler } from 'fastify'
import secureJson from 'secure-json-parse'
import { validationFailed } from './field-errors.js'
import { Problem } from './problem.js'

const JSON_MEDIA_TYPE = /^application\/json\s*(;|$)/i
const NO_INPUT = /^\s*(\{\s*\}\s*)?$/
const utf8 = new TextDecoder('utf-8', { fatal: true })

type BodyHeaders = Pick<IncomingHttpHeaders, 'content-type' | 'content-length' | 'transfer-encoding'>
const NO_BODY: BodyHeaders = { 'content-type': undefined, 'content-length': undefined, 'transfer-encoding': undefined }

const READ = Symbol('body read')
type ReadRequest = FastifyRequest & { [READ]?: { headers: BodyHeaders; problem?: Problem } }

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
      readBytes(payload, request.routeOptions.bodyLimit, (bytes) => {
        if (bytes instanceof Problem) return done(bytes)
        const { headers } = request.raw
        const body = parse(bytes, headers['content-type'], takesBody)
        const problem = body instanceof Problem ? body : undefined
        if (!problem) request.body = body
        request[READ] = { headers: bodyHeadersOf(headers), problem }
        Object.assign(headers, NO_BODY)
        done()
      })
    },
    preValidation(request: ReadRequest, _reply, done) {
      Object.assign(request.raw.headers, request[READ]?.headers)
      done()
    },
  }
}

/** Why the body could not be parsed, if it could not. */
export const bodyProblem = (request: ReadRequest): Problem | undefined => request[READ]?.problem

const bodyHeadersOf = (headers: IncomingHttpHeaders): BodyHeaders => ({
  'content-type': headers['content-type'],
  'content-length': headers['content-length'],
  'transfer-encoding': headers['transfer-encoding'],
})

function readBytes(payload: Readable, limit: number, done: (bytes: Buffer | Problem) => void): void {
  const chunks: Buffer[] = []
  let size = 0
  const finish = (result: Buffer | Problem): void => {
    // The rest flows away unread. Closing instead could reset the connection before the answer arrives.
    payload.off('data', onData).off('end', onEnd).off('error', onError)
    if (result instanceof Problem) payload.on('error', () => {})
    done(result)
  }
  const onData = (chunk: Buffer): void => {
    size += chunk.length
    if (size <= limit) chunks.push(chunk)
    else finish(new Problem('payload-too-large', `The body is over ${limit} bytes. Send a smaller one.`))
  }
  const onEnd = (): void => finish(Buffer.concat(chunks))
  const onError = (): void => finish(new Problem('malformed-request', 'The body was cut short. Send it again.'))
  payload.on('data', onData).on('end', onEnd).on('error', onError)
}

function parse(bytes: Buffer, contentType: string | undefined, takesBody: boolean): unknown {
  if (!takesBody && NO_INPUT.test(bytes.toString())) return undefined
  if (bytes.length === 0) return new Problem('malformed-request', 'The body is empty. Send a JSON body.')
  if (!JSON_MEDIA_TYPE.test(contentType ?? '')) {
    return new Problem('unsupported-media-type', 'Send the body as JSON, with Content-Type: application/json.')
  }

  let body: unknown
  try {
    body = JSON.parse(utf8.decode(bytes))
  } catch (error) {
    return new Problem('malformed-request', `Send the body as JSON in UTF-8. ${(error as Error).message}.`)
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
