import { validateHeaderName, validateHeaderValue } from 'node:http'
import type { FastifyReply } from 'fastify'
import type { Saved } from '../once/key-table-sql.ts'
import { misuse } from '../once/options.ts'

/** A cookie is often a session, which the table must not hold. The rest belong to one transmission. */
const NEVER_SAVED = /^(set-cookie|content-length|transfer-encoding|connection|keep-alive|date)$/

/** Fastify unpacks a fetch `Response` only after its hooks, but its status decides whether to commit. */
export function unpack(reply: FastifyReply, payload: unknown): unknown {
  if (typeof payload !== 'object' || !(payload instanceof Response)) return payload
  reply.code(payload.status)
  for (const [name, value] of payload.headers) reply.header(name, value)
  return payload.body
}

/** The headers that were set since `before`. It throws on one that could not be sent after the commit. */
export function headersToSave(reply: FastifyReply, before: Record<string, unknown>): Saved['headers'] {
  const headers: Saved['headers'] = {}
  for (const [name, value] of Object.entries(reply.getHeaders())) {
    if (value === undefined || (value === before[name] && name !== 'content-type')) continue
    validateHeaderName(name)
    validateHeaderValue(name, value as string)
    if (!NEVER_SAVED.test(name)) headers[name] = Array.isArray(value) ? value : String(value)
  }
  return headers
}

export async function bodyToSave(payload: unknown, limit: number): Promise<Saved['body']> {
  let size = 0
  const counted = <Chunk extends string | Uint8Array>(chunk: Chunk): Chunk => {
    size += Buffer.byteLength(chunk)
    if (size <= limit) return chunk
    throw misuse(`the response is over ${limit} bytes, so nothing committed: send less, or raise responseLimit`)
  }
  if (payload === undefined || payload === null) return ''
  if (typeof payload === 'string' || Buffer.isBuffer(payload)) return counted(payload)
  if (typeof payload !== 'object' || !(Symbol.asyncIterator in payload)) {
    throw misuse('the response is not text, bytes or a stream, so it cannot be saved and nothing committed')
  }
  const chunks: Buffer[] = []
  for await (const chunk of payload as AsyncIterable<string | Uint8Array>) chunks.push(Buffer.from(counted(chunk)))
  return Buffer.concat(chunks)
}

/** Puts a saved response's headers on the reply, and returns its payload. Text that was saved with no type is JSON. */
export function restore(reply: FastifyReply, { headers, body }: Saved): unknown {
  if (typeof body === 'string' && body !== '') reply.type('application/json; charset=utf-8')
  // Release 0.1 saved cookies.
  for (const name in headers) if (!NEVER_SAVED.test(name)) reply.header(name, headers[name])
  return body === '' && !headers['content-type'] ? undefined : body
}
