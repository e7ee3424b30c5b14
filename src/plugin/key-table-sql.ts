import type { Connection } from '../postgres/connection.js'
import { literal, run, serverTimeouts } from '../postgres/statements.js'
import { isAbortedTransaction } from '../postgres/errors.js'
import type { Job, Saved } from './store.js'

// Values go as escaped literals because only a query without parameters can hold several
// statements. That spares the round trips for BEGIN and COMMIT, on any pool.
const literals = (...values: string[]): string => values.map(literal).join()
const address = (operation: string, { tenant, path, key }: Job<string>): string =>
  literals(tenant, operation, path, key)

export const KEY_CONSTRAINT = 'idempotency_keys_pkey'

export type Claim = Saved<string> | 'claimed' | 'held'

/** Opens a transaction, and in it finds or claims each job's key. */
export async function beginAndClaim(
  client: Connection,
  operation: string,
  jobs: Job<string>[],
  lockWaitMs?: number,
): Promise<Claim[]> {
  const claims = jobs.map((job) => `CALL claim_idempotency_key(${address(operation, job)}, NULL)`)
  const lockTimeout = lockWaitMs === undefined ? '' : `SET LOCAL lock_timeout = ${lockWaitMs};`
  const sql = `BEGIN; ${serverTimeouts(client)} ${lockTimeout} ${claims.join(';')}`
  const rows = await run<{ claim: string }>(client, sql)
  // It comes as text, since the host's pool may have a JSON parser of its own.
  return rows.map(({ claim }) => JSON.parse(claim) as Claim)
}

export async function saveAndCommit(
  client: Connection,
  operation: string,
  writes: [Job<string>, Saved<string>][],
): Promise<void> {
  const saves = writes.map(([job, { input, response }]) => {
    const result = literals(input, String(response.status), JSON.stringify(response.headers), response.body)
    return `CALL save_idempotency_key(${address(operation, job)}, ${result});`
  })
  try {
    // In a failed transaction the first save fails, so COMMIT is never silently a ROLLBACK.
    await client.query(`${saves.join('')} COMMIT`)
  } catch (cause) {
    if (!isAbortedTransaction(cause)) throw cause
    throw new Error('The handler went on after an SQL error, so nothing committed. Use a savepoint.', { cause })
  }
}
