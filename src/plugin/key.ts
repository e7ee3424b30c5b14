import { INVALID_KEY, MISSING_KEY, Problem } from './problem.js'

export const LONGEST_KEY = 255

const PRINTABLE_ASCII = /^[\x20-\x7e]*$/
/** The IETF draft's form: a structured-field string. */
const QUOTED = /^"((?:[^"\\]|\\.)*)"$/
/** What a buggy client sends for every order, which would fold them all into one. */
const PLACEHOLDER =
  /^(undefined|null|none|nil|nan|\[object Object\]|\{?0{8}(-?0{4}){3}-?0{12}\}?)$|\{\{.*\}\}|\$\{.*\}/i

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
