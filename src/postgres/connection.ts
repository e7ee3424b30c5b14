import type { Pool, PoolClient, QueryResultRow } from 'pg'
import { DatabaseUnavailable, isOutage } from './errors.js'

/** How long a request may spend on the database, so that a 503 is sent within 10 s. `get_order` waits 8.5 s. */
export const DATABASE_TIMEOUT_MS = 8000
const SERVER_TIMEOUT_SLACK_MS = 250

/** Deadlines are on the monotonic clock of `performance.now()`. */
export const deadlineIn = (milliseconds: number): number => performance.now() + milliseconds

export const timeLeft = (deadline: number): number => deadline - performance.now()

/** Postgres does not notice a closed socket while it works or waits. This tells it to give up just after we do. */
export function serverTimeouts(deadline: number): string {
  const timeout = Math.ceil(Math.max(timeLeft(deadline), 0)) + SERVER_TIMEOUT_SLACK_MS
  return `SET LOCAL statement_timeout = ${timeout}; SET LOCAL idle_in_transaction_session_timeout = ${timeout};`
}

/**
 * Lends `work` a connection until `deadline`. An outage or a missed deadline rejects with
 * `DatabaseUnavailable` and closes the connection, which rolls back whatever was open on it.
 */
export function withConnection<Result>(
  pool: Pool,
  deadline: number,
  work: (client: PoolClient) => Promise<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    let borrowed: PoolClient | undefined
    let finished = false

    const finish = (broken: boolean): void => {
      finished = true
      clearTimeout(timer)
      borrowed?.off('error', giveUp).release(broken)
      borrowed = undefined
    }
    const giveUp = (cause: unknown): void => {
      finish(true)
      reject(new DatabaseUnavailable(cause))
    }
    const timer = setTimeout(() => giveUp(new Error('The deadline passed')), timeLeft(deadline))

    // The callback form leaves no moment in which the connection has no error listener.
    pool.connect((connectError, client) => {
      if (!client) return giveUp(connectError)
      if (finished) return client.release()
      borrowed = client.on('error', giveUp)
      work(client).then(
        (result) => {
          finish(false)
          resolve(result)
        },
        (error: Error) => {
          if (isOutage(error)) return giveUp(error)
          finish(false)
          reject(error)
        },
      )
    })
  })
}

/** The same, for `work` that sends its own BEGIN and COMMIT. If it fails, its transaction is rolled back. */
export function withRollback<Result>(
  pool: Pool,
  deadline: number,
  work: (client: PoolClient) => Promise<Result>,
): Promise<Result> {
  return withConnection(pool, deadline, (client) =>
    work(client).catch(async (error: unknown) => {
      await client.query('ROLLBACK')
      throw error
    }),
  )
}

/** Runs one statement under a deadline. */
export async function queryRows<Row extends QueryResultRow>(
  pool: Pool,
  sql: string,
  values: unknown[] = [],
  deadline: number = deadlineIn(DATABASE_TIMEOUT_MS),
): Promise<Row[]> {
  const { rows } = await withConnection(pool, deadline, (client) => client.query<Row>(sql, values))
  return rows
}
