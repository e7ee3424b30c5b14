import type { DatabaseError } from 'pg'

/** The database is down, silent or read-only. What was sent to it may or may not have committed. */
export class DatabaseUnavailable extends Error {
  constructor(cause: unknown) {
    super('The database is unavailable', { cause })
  }
}

// By shape, since a host app may bring its own copy of pg.
function isDatabaseError(error: unknown): error is DatabaseError & { code: string } {
  return error instanceof Error && 'severity' in error && 'code' in error
}

const hasState =
  (state: RegExp) =>
  (error: unknown): boolean =>
    isDatabaseError(error) && state.test(error.code)

/** Connection, resource, shutdown and I/O failures, server-side timeouts, and a read-only server. */
export const isOutage = hasState(/^(08|53|57|58|25006|25P03)/)

/** A serialization failure or a deadlock: Postgres rolled the work back, and it may run again. */
export const isTransient = hasState(/^(40001|40P01)/)

export const isLockTimeout = hasState(/^55P03/)

export const isAbortedTransaction = hasState(/^25P02/)

export function isUniqueViolation(error: unknown, constraint: string): boolean {
  return isDatabaseError(error) && error.code === '23505' && error.constraint === constraint
}
