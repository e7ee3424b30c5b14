import type { FastifyError, FastifyInstance } from 'fastify'
import { MALFORMED_REQUEST, Problem } from '../plugin/problem.ts'
import { PAYLOAD_TOO_LARGE, UNSUPPORTED_MEDIA_TYPE } from './problems.ts'

export const BODY_LIMIT_BYTES = 512 * 1024

const JSON_MEDIA_TYPE = /^application\/json\s*(;|$)/i
const NO_INPUT = /^\s*((\{\s*\}|\[\s*\]|null)\s*)?$/
const utf8 = new TextDecoder('utf-8', { fatal: true })

/**
 * Makes the routes of `scope` take JSON. A replay must survive a bad body, so a body that cannot be parsed becomes a
 * `Problem` in its place, which validation passes on to the handler. Where input is `optional`, no input is `{}`.
 */
export function acceptJson(scope: FastifyInstance, input: 'required' | 'optional'): void {
  // Fastify refuses a malformed Content-Type before any parser runs. To these routes it is the same as none.
  scope.addHook('preParsing', ({ headers }, _reply, _payload, done) => {
    if (!JSON_MEDIA_TYPE.test(headers['content-type'] ?? '')) headers['content-type'] = 'application/octet-stream'
    done()
  })

  scope.removeAllContentTypeParsers()
  scope.addContentTypeParser<Buffer>('*', { parseAs: 'buffer' }, ({ headers }, bytes, done) => {
    const isNoInput = input === 'optional' && NO_INPUT.test(bytes.toString())
    done(null, isNoInput ? {} : parse(bytes, headers['content-type'] ?? ''))
  })

  // What is thrown here goes on to the service's own error handler.
  scope.setErrorHandler((error: FastifyError, { raw }, reply) => {
    if (error.code === 'FST_ERR_CTP_BODY_TOO_LARGE') {
      // Fastify would close the connection, which could reset it before the caller has read this answer.
      reply.removeHeader('connection')
      throw new Problem(PAYLOAD_TOO_LARGE, `The body is over ${BODY_LIMIT_BYTES} bytes. Send a smaller one.`)
    }
    throw error === raw.errored ? new Problem(MALFORMED_REQUEST, 'The body was cut short. Send it again.') : error
  })
}

function parse(bytes: Buffer, contentType: string): unknown {
  if (bytes.length === 0) return new Problem(MALFORMED_REQUEST, 'The body is empty. Send a JSON body.')
  if (!JSON_MEDIA_TYPE.test(contentType)) {
    return new Problem(UNSUPPORTED_MEDIA_TYPE, 'Send the body as JSON, with Content-Type: application/json.')
  }
  try {
    // Nothing merges a body into another object, so a field named __proto__ is a field like any other.
    return JSON.parse(utf8.decode(bytes))
  } catch (error) {
    const detail =
      error instanceof SyntaxError
        ? `${error.message}. Send valid JSON.`
        : 'The body is not UTF-8. Send it as uncompressed JSON in UTF-8.'
    return new Problem(MALFORMED_REQUEST, detail)
  }
}
