import type { DatabaseError } from 'pg'

/** The database is down, silent or unfit to keep the guarantee. What was sent to it may or may not have committed. */
export class DatabaseUnavailable extends Error {
  readonly code = 'unavailable'

  constructor(cause: unknown) {
    super(`The database is unavailable: ${cause instanceof Error ? cause.message : String(cause)}`, { cause })
  }
}

export const deadlinePassed = (): DatabaseUnavailable => new DatabaseUnavailable(new Error('the deadline passed'))

/**
 * Finds the server's own error, which an ORM may have wrapped in a `cause`. It goes by shape, because a host app may
 * bring its own copy of pg.
 */
function serverErrorIn(error: unknown, depth: number = 5): DatabaseError | undefined {
  if (!(error instanceof Error) || error instanceof DatabaseUnavailable || depth === 0) return undefined
  return 'severity' in error && 'code' in error ? (error as DatabaseError) : serverErrorIn(error.cause, depth - 1)
}

const hasState =
  (state: RegExp) =>
  (error: unknown): boolean =>
    state.test(serverErrorIn(error)?.code ?? '')

/**
 * Connection, resource, shutdown and I/O failures, server-side timeouts, and a read-only server. 08P01 is left out,
 * because Postgres also gives it for a query with too few parameters. When PgBouncer gives it, the connection closes.
 */
export const isOutage = hasState(/^(08(?!P01)|53|57|58|25006|25P03|25P04)/)

/** A table, index, routine, schema or grant is missing, as it is in the middle of a restore. */
export const isSchemaMissing = hasState(/^(42P01|42883|3F000|42501)/)

/** A serialization failure or a deadlock: Postgres rolled the work back, and it may run again. */
export const isTransient = hasState(/^(40001|40P01)/)

export const isSerializationFailure = hasState(/^40001/)

export const isLockTimeout = hasState(/^55P03/)

export const isAbortedTransaction = hasState(/^25P02/)

export function isUniqueViolation(error: unknown, constraints: string[]): boolean {
  const { code, constraint = '' } = serverErrorIn(error) ?? {}
  return code === '23505' && constraints.includes(constraint)
}

/** pg's `query_timeout` has passed. The server knows nothing of that, and is still running the query. */
export const isClientTimeout = (error: unknown): boolean =>
  error instanceof Error && error.message === 'Query read timeout'
