import { readFileSync } from 'node:fs'
import pg from 'pg'
import { timeLeft, withConnection } from '../postgres/connection.js'
import { isAbortedTransaction } from '../postgres/errors.js'
import { KeyHeld, type Call, type KeyStore, type Result, type Saved, type SerializedResponse } from './store.js'
import { lendTransaction, type Transaction } from './transaction.js'

/** The SQL that creates the key table and its functions. It is safe to run at every start. */
export const migration: string = readFileSync(
  new URL('../../migrations/0002_idempotency_keys.sql', import.meta.url),
  'utf8',
)

/** Deletes the keys saved before `before`, and returns how many. A retry with a deleted key runs again. */
export async function prune(pool: pg.Pool, before: Date): Promise<number> {
  const { rowCount } = await pool.query('DELETE FROM idempotency_keys WHERE created_at < $1', [before.toISOString()])
  return rowCount ?? 0
}

// Postgres's own timeouts are the fallback for a vanished process, so they fire after ours.
const SERVER_TIMEOUT_SLACK_MS = 250

type Claim = Saved<string> | 'claimed' | 'held'
type Write = (call: Call, tx: Transaction) => Promise<SerializedResponse>

/**
 * Keeps an operation's keys in `idempotency_keys`, each saved in the transaction of its `write`.
 *
 * Values are sent as escaped literals because only a query without parameters can hold two
 * statements. That spares the round trips for BEGIN and COMMIT, on any pool.
 */
export function keyTable(
  pool: pg.Pool,
  operation: string,
  write: Write,
): Pick<KeyStore<string>, 'keyConstraint' | 'find' | 'write'> {
  const literals = (...values: string[]): string => values.map(pg.escapeLiteral).join()
  const address = ({ tenant, path, key }: Call): string => literals(tenant, operation, path, key)

  async function claim(client: pg.PoolClient, call: Call): Promise<Claim> {
    const timeout = Math.ceil(Math.max(timeLeft(call.deadline), 0)) + SERVER_TIMEOUT_SLACK_MS
    const results = await client.query(`BEGIN; SELECT claim_idempotency_key(${address(call)}, ${timeout}) AS claim`)
    return (results as unknown as [unknown, { rows: [{ claim: Claim }] }])[1].rows[0].claim
  }

  async function commit(client: pg.PoolClient, call: Call, { input, response }: Saved<string>): Promise<void> {
    const saved = literals(input, String(response.status), JSON.stringify(response.headers), response.body)
    try {
      // In a failed transaction the first statement fails, so COMMIT is never silently a ROLLBACK.
      await client.query(`SELECT save_idempotency_key(${address(call)}, ${saved}); COMMIT`)
    } catch (cause) {
      if (!isAbortedTransaction(cause)) throw cause
      throw new Error('The handler went on after an SQL error, so nothing committed. Use a savepoint.', { cause })
    }
  }

  /** Runs `work` on the key's claim. Whatever `work` has not committed is rolled back. */
  function withClaim<Value>(
    call: Call,
    work: (client: pg.PoolClient, claim: Claim) => Promise<Value> | Value,
  ): Promise<Value> {
    return withConnection(pool, call.deadline, async (client) => {
      let committed = false
      try {
        const value = await work(client, await claim(client, call))
        committed = (value as Result<string> | undefined)?.kind === 'created'
        return value
      } finally {
        if (!committed) await client.query('ROLLBACK')
      }
    })
  }

  return {
    keyConstraint: 'idempotency_keys_pkey',
    find: (call) => withClaim(call, (_client, claim) => (typeof claim === 'string' ? undefined : claim)),
    write: (call, input) =>
      withClaim(call, async (client, claim): Promise<Result<string>> => {
        if (claim === 'held') throw new KeyHeld()
        if (claim !== 'claimed') return { ...claim, kind: 'found' }
        const response = await lendTransaction(client, (tx) => write(call, tx))
        if (response.status >= 300) return { input, response, kind: 'declined' }
        await commit(client, call, { input, response })
        return { input, response, kind: 'created' }
      }),
  }
}
