import type { Pool } from 'pg'
import type { Connection } from '../postgres/connection.ts'
import { isAbortedTransaction } from '../postgres/errors.ts'
import { literal, read, readSql, run, serverTimeouts, slotOwner, UNSTORABLE } from '../postgres/statements.ts'
import type { Isolation } from './options.ts'

/** The SQL that creates or upgrades the key table and its routines. It is safe to run at every start. */
export const migration: string = readSql('writes') + readSql('key-table')

export const KEY_CONSTRAINTS = ['idempotency_keys_pkey', 'idempotency_keys_identity']

/** What names a row of the key table. */
export interface Address {
  scope: string
  operation: string
  pathDigest: string
  key: string
  identityDigest?: string
}

export interface Saved {
  /** The digest of the first request's input. */
  input: string
  status: number
  headers: Record<string, string | string[]>
  body: string | Buffer
}

export interface Claim {
  /** For each key, its saved result or else whether it is now locked. A call without a key counts as locked. */
  keys: (Saved | boolean)[]
  isolation: Isolation
  /** The settings under which the keys were read, and so must be saved. */
  role: string
  searchPath: string
}

// Keys and results travel as arrays, because their fields' names would cost a replay more than their values do.
type SavedRow = [input: string, status: number, headers: Saved['headers'], text: string, base64: string | null]

function keyRow(address: Address | undefined): (string | undefined)[] {
  return [address?.scope, address?.operation, address?.pathDigest, address?.key, address?.identityDigest]
}

function fromRow([input, status, headers, text, base64]: SavedRow): Saved {
  return { input, status, headers, body: base64 === null ? text : Buffer.from(base64, 'base64') }
}

const literals = (values: (string | number | undefined)[]): string =>
  values.map((value) => (value === undefined ? 'NULL' : literal(value))).join()

/** `SET search_path` takes its schemas one by one. Choosing them with `SELECT set_config` would need the planner. */
function schemaList(searchPath: string): string {
  const names = [...searchPath.matchAll(/"((?:[^"]|"")*)"|[^\s,]+/g)]
  return names.map(([bare, quoted]) => literal(quoted?.replaceAll('""', '"') ?? bare.toLowerCase())).join() || "''"
}

export async function findKeys(pool: Pool, addresses: Address[], deadline: number): Promise<(Saved | undefined)[]> {
  const [{ saved }] = (await read(pool, deadline, (connection) =>
    run(connection, 'CALL find_idempotency_keys($1, $2, NULL)', [
      JSON.stringify(addresses.map(keyRow)),
      connection.millisecondsLeft(),
    ]),
  )) as [{ saved: string }]
  return (JSON.parse(saved) as (SavedRow | null)[]).map((row) => (row ? fromRow(row) : undefined))
}

/** Opens a transaction, and in it locks and reads each key. */
export async function beginAndClaim(
  pool: Pool,
  connection: Connection,
  addresses: (Address | undefined)[],
  { isolation: level, lockWaitMs }: { isolation?: Isolation; lockWaitMs?: number },
): Promise<Claim> {
  const locks = addresses.map((address, index) => {
    const slot = index === 0 ? `${slotOwner(pool)}, ${pool.options.max}` : 'NULL, NULL'
    return `CALL lock_idempotency_key(${literals(keyRow(address))}, ${slot}, NULL, NULL);`
  })
  const rows = await run<{ claim: string; settings: string }>(
    connection,
    `BEGIN ${level ? `ISOLATION LEVEL ${level}` : ''}; ${serverTimeouts(connection)}
     ${lockWaitMs ? `SET LOCAL lock_timeout = ${lockWaitMs};` : ''} ${locks.join('')}`,
  )
  const keys = rows.map(({ claim }) => {
    const key = JSON.parse(claim) as SavedRow | boolean
    return typeof key === 'boolean' ? key : fromRow(key)
  })
  const [isolation, role, searchPath] = JSON.parse(rows[0]?.settings as string) as [Isolation, string, string]
  return { keys, isolation, role, searchPath }
}

function insertKey(address: Address, { input, status, headers, body }: Saved): string {
  const textAndBytes =
    typeof body === 'string' && !UNSTORABLE.test(body)
      ? `${literal(body)}, NULL`
      : `'', decode('${Buffer.from(body).toString('base64')}', 'base64')`
  return `CALL insert_idempotency_key(${literals([...keyRow(address), input, status, JSON.stringify(headers)])}, ${textAndBytes});`
}

export async function saveAndCommit(
  connection: Connection,
  { role, searchPath }: Claim,
  results: { address: Address; saved: Saved }[],
): Promise<void> {
  // Saving a key makes the commit durable, and a transaction without one needs that too.
  const saves = results.map(({ address, saved }) => insertKey(address, saved)).join('') || 'SELECT commit_durably();'
  try {
    // The function may have changed its role or search path. Its deferred triggers run under those, and then both go
    // back, for the whole session, so that this key and later ones are saved in the table that they are looked up in.
    // In a transaction that has failed the first statement fails too, so the COMMIT is never silently a ROLLBACK.
    await connection.query(
      `SET CONSTRAINTS ALL IMMEDIATE; SET ROLE ${literal(role)};
       SET search_path = ${schemaList(searchPath)}; ${saves} COMMIT`,
    )
  } catch (cause) {
    if (!isAbortedTransaction(cause)) throw cause
    throw new Error('The handler went on after an SQL error, so nothing committed. Use a savepoint.', { cause })
  }
}

const PRUNE_PAGES = 1000
const PRUNE_ROWS = 1000

/**
 * Deletes the keys saved before `before`, and returns how many. A retry with a deleted key runs again.
 *
 * It walks the table's pages in short steps, which suits any `statement_timeout` and needs no index on the time.
 */
export async function prune(pool: Pool, before: Date): Promise<number> {
  const time = before.toISOString()
  const { rows } = await pool.query<{ pages: string }>(
    "SELECT pg_relation_size('idempotency_keys') / current_setting('block_size')::int AS pages",
  )
  let deleted = 0
  for (let page = 0; page < Number(rows[0]?.pages);) {
    const { rowCount } = await pool.query(
      `DELETE FROM idempotency_keys WHERE created_at < $1 AND ctid = ANY (ARRAY(
         SELECT ctid FROM idempotency_keys WHERE ctid >= $2 AND ctid < $3 AND created_at < $1 LIMIT ${PRUNE_ROWS}))`,
      [time, `(${page},0)`, `(${page + PRUNE_PAGES},0)`],
    )
    deleted += rowCount ?? 0
    if (!rowCount) page += PRUNE_PAGES
  }
  return deleted
}
