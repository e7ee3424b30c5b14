import { randomInt } from 'node:crypto'
import { readFileSync } from 'node:fs'
import type { Pool, QueryResult, QueryResultRow } from 'pg'
import { withConnection, type Connection } from './connection.ts'
import { DatabaseUnavailable, isLockTimeout, isSchemaMissing, isTransient } from './errors.ts'

export const readSql = (name: string): string => readFileSync(new URL(`../../sql/${name}.sql`, import.meta.url), 'utf8')

/** What Postgres cannot store as text: NUL, and a surrogate that is not half of a pair. */
export const UNSTORABLE = /[\0\p{Surrogate}]/u

/**
 * Only a query without parameters can hold several statements, which spares round trips, so its values are literals.
 * `pg.escapeLiteral` builds its result one character at a time, which takes seconds on a large value.
 */
export const literal = (value: string | number): string =>
  `E'${String(value).replaceAll('\\', '\\\\').replaceAll("'", "''")}'`

/** Makes the server end the transaction's work when we stop waiting for it. */
export function serverTimeouts(connection: Connection): string {
  const timeout = connection.millisecondsLeft()
  return `SET LOCAL statement_timeout = ${timeout}; SET LOCAL idle_in_transaction_session_timeout = ${timeout};`
}

/**
 * Runs our own SQL, and returns the rows of all its statements. What it names is missing only if the schema cannot
 * keep the guarantee, which callers must hear of as an outage.
 */
export async function run<Row extends QueryResultRow>(
  connection: Connection,
  sql: string,
  values?: unknown[],
): Promise<Row[]> {
  try {
    const results: QueryResult<Row> | QueryResult<Row>[] = await connection.query<Row>(sql, values)
    return Array.isArray(results)
      ? ([] as Row[]).concat(...results.map(({ rows }: QueryResult<Row>) => rows))
      : results.rows
  } catch (error) {
    throw isSchemaMissing(error) ? new DatabaseUnavailable(error) : error
  }
}

/** `withConnection` for reads, which nothing here retries, so losing to a lock is an outage for the caller to retry. */
export function read<Result>(
  pool: Pool,
  deadline: number,
  work: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  return withConnection(pool, deadline, work).catch((error: unknown) => {
    throw isLockTimeout(error) || isTransient(error) ? new DatabaseUnavailable(error) : error
  })
}

const slotOwners = new WeakMap<object, number>()

/** The `owner` that the SQL routine `take_write_slot` needs, so that each pool has slots of its own. */
export const slotOwner = (pool: Pool): number => slotOwners.getOrInsertComputed(pool, () => randomInt(2 ** 31))
