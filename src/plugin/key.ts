import type { FastifyRequest } from 'fastify'
import { isName, LONGEST_NAME, PLACEHOLDER } from '../once/options.ts'
import { INVALID_KEY, MISSING_KEY, Problem } from './problem.ts'
import type { RouteSettings } from './route-settings.ts'

export const LONGEST_KEY = LONGEST_NAME

const PRINTABLE_ASCII = /^[\x20-\x7e]*$/
/** The IETF draft's form: a structured-field string. */
const QUOTED = /^"((?:[^"\\]|\\.)*)"$/

const FIX = 'Send a new unique value, such as a UUID, for each new request, and the same value for its retries.'
const invalid = (cause: string): Problem => new Problem(INVALID_KEY, `Idempotency-Key ${cause}. ${FIX}`)

/** Returns the key that an `Idempotency-Key` header names, or throws the problem with it. */
export function parseKey(header: string | string[] = ''): string {
  const value = String(header)
  if (!PRINTABLE_ASCII.test(value)) throw invalid('has characters other than printable ASCII')

  const quoted = QUOTED.exec(value.trim())?.[1]?.replace(/\\(["\\])/g, '$1')
  const key = (quoted ?? value).trim()
  if (key === '') throw new Problem(MISSING_KEY, `Idempotency-Key is missing or empty. ${FIX}`)
  if (key.length > LONGEST_KEY) throw invalid(`is longer than ${LONGEST_KEY} characters`)
  if (quoted === undefined && key.includes(',')) throw invalid('was sent twice, or has a comma outside double quotes')
  if (PLACEHOLDER.test(key)) throw invalid('looks like a variable that was never filled in')
  return key
}

/** The key of a request to a protected route. A key that is sent blank is a caller's bug, even where none is required. */
export function keyOf(request: FastifyRequest, { key, required }: RouteSettings): string | undefined {
  const sent = key ? (key(request) ?? undefined) : request.headers['idempotency-key']
  if (sent === undefined && !required) return undefined
  if (!key) return parseKey(sent)

  if (sent === undefined) throw new Problem(MISSING_KEY, 'The request lacks the id that this route uses as its key.')
  if (isName(sent) && !PLACEHOLDER.test(sent)) return sent
  throw new Problem(
    INVALID_KEY,
    `The id that this route uses as its key must be a real one, as a string of 1 to ${LONGEST_KEY} characters.`,
  )
}
