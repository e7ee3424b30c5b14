// The rules that once() and the plugin share for what users pass them.
import { DATABASE_TIMEOUT_MS } from '../postgres/connection.ts'

/** From the weakest to the strongest. */
export const ISOLATIONS = ['read committed', 'repeatable read', 'serializable'] as const
export type Isolation = (typeof ISOLATIONS)[number]

export interface TransactionOptions {
  /** Milliseconds until the transaction is rolled back as `unavailable`. Default: 8000. */
  timeout?: number
  /** Default: the database's. */
  isolation?: Isolation
}

export const LONGEST_NAME = 255
const LONGEST_TIMEOUT_MS = 24 * 60 * 60 * 1000
/** Without NUL and lone surrogates, Postgres stores a name as it is, so two never become one. */
const STORABLE_NAME = new RegExp(`^(?=.*\\S)[^\\0\\p{Surrogate}]{1,${LONGEST_NAME}}$`, 'su')

/** What a buggy caller gives as every key, which would fold all of its writes into one. */
export const PLACEHOLDER =
  /^(undefined|null|none|nil|nan|\[object Object\]|\{?0{8}(-?0{4}){3}-?0{12}\}?)$|\{\{.*\}\}|\$\{.*\}/i

export const misuse = (rule: string): TypeError => new TypeError(`idempotency: ${rule}`)

export const isName = (name: unknown): name is string => typeof name === 'string' && STORABLE_NAME.test(name)

export function requireName(option: string, name: unknown): string {
  if (isName(name)) return name
  throw misuse(`${option} must be a string of 1 to ${LONGEST_NAME} characters that is not blank, with no NUL`)
}

/** Returns the timeout. */
export function checkTransactionOptions({ timeout = DATABASE_TIMEOUT_MS, isolation }: TransactionOptions): number {
  if (isolation !== undefined && !ISOLATIONS.includes(isolation)) {
    throw misuse(`isolation must be one of '${ISOLATIONS.join("', '")}'`)
  }
  if (typeof timeout === 'number' && timeout >= 1 && timeout <= LONGEST_TIMEOUT_MS) return timeout
  throw misuse('timeout must be from 1 ms to a day')
}
