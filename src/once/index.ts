import type { Pool } from 'pg'
import { deadlineIn } from '../postgres/connection.ts'
import { canonical, digest, hidesItsData, identityOf } from './digest.ts'
import { KeyReused } from './errors.ts'
import { keyTableOf } from './key-table.ts'
import { checkTransactionOptions, misuse, PLACEHOLDER, requireName, type TransactionOptions } from './options.ts'
import type { Transaction } from './transaction.ts'

export { migration, prune } from './key-table-sql.ts'
export { TransactionalPool } from './pool.ts'
export type { Isolation } from './options.ts'
export type { Transaction }

export interface OnceOptions extends TransactionOptions {
  /** Whose key it is: a tenant, an account or a producer. */
  scope: string
  /** What the function does. Keys are stored under it, so renaming it forgets them. */
  operation: string
  key: string
  /** If given, the key's return with other input is an error. */
  input?: unknown
}

/** A value after `JSON.stringify` and `JSON.parse`, which turn a Date into a string. */
export type AsJson<Value> = Value extends { toJSON: () => infer Json }
  ? Json
  : Value extends object
    ? { [Name in keyof Value]: AsJson<Value[Name]> }
    : Value

export interface OnceResult<Value> {
  value: AsJson<Value>
  /** An earlier call with this key committed `value`. */
  replayed: boolean
}

/**
 * Commits the function's writes and its result together, at most once for each scope, operation and key.
 *
 * It rejects with the function's own error, or with one whose `code` is `idempotency-key-reused`, `conflict` or
 * `unavailable`. After the last two the outcome is unknown, so call it again with the same key.
 */
export async function once<Value>(
  pool: Pool,
  options: OnceOptions,
  work: (tx: Transaction) => Value | Promise<Value>,
): Promise<OnceResult<Value>> {
  if (typeof pool?.connect !== 'function' || !pool.options || typeof work !== 'function') {
    throw misuse('once takes a pg.Pool, its options and a function')
  }
  const scope = requireName('scope', options.scope)
  const operation = requireName('operation', options.operation)
  const key = requireName('key', options.key)
  if (PLACEHOLDER.test(key)) throw misuse(`the key "${key}" looks like a variable that was never filled in`)
  const input = options.input === undefined ? '' : digest(canonical(options.input))

  const { result, replayed } = await keyTableOf(pool)({
    identity: identityOf(scope, operation, key),
    address: { scope, operation, pathDigest: '', key },
    deadline: deadlineIn(checkTransactionOptions(options)),
    isolation: options.isolation,
    run: async (transaction) => {
      const value = await transaction.enter(() => work(transaction.tx))
      return { input, status: 200, headers: {}, body: toJson(value) }
    },
  })
  if (input && result.input && result.input !== input) throw new KeyReused()
  return { value: (result.body === '' ? undefined : JSON.parse(String(result.body))) as AsJson<Value>, replayed }
}

/** A function that returns nothing is saved as the empty string. */
function toJson(value: unknown): string {
  if (value === undefined) return ''
  let refused: string | undefined
  // It goes on past the first bad part, to find every promise. The rollback will fail their queries, and an unhandled
  // rejection would end the process.
  function inspect(_name: string, part: unknown): unknown {
    if (part instanceof Promise) part.catch(() => {})
    const kind = unsavedKind(part)
    refused ??= kind
    if (part instanceof Map || part instanceof Set) return [...(part as Iterable<unknown>)]
    return kind ? null : part
  }
  try {
    const text = JSON.stringify(value, inspect) as string | undefined
    if (refused) throw new TypeError(`it holds ${refused}`)
    if (text === undefined) throw new TypeError(`it is a ${typeof value}`)
    return text
  } catch (error) {
    throw misuse(`the function's result is not JSON, so nothing committed: ${(error as Error).message}`)
  }
}

/** JSON would save most of these as `{}`, and say nothing. A value with `toJSON` is converted before it comes here. */
function unsavedKind(value: unknown): string | undefined {
  if (typeof value === 'bigint') return 'a BigInt'
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined
  if (value instanceof Error) return 'an error: throw that, or return its message'
  if ('then' in value && typeof value.then === 'function') return 'a promise: await that first'
  if ((Symbol.iterator in value || Symbol.asyncIterator in value) && 'next' in value) return 'an iterator'
  return value instanceof Map || value instanceof Set || hidesItsData(value) ? `a ${value.constructor.name}` : undefined
}
