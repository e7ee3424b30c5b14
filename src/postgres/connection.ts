import type { Pool, PoolClient, QueryConfig, QueryResult, QueryResultRow, Submittable } from 'pg'
import { DatabaseUnavailable, deadlinePassed, isClientTimeout, isOutage } from './errors.ts'

/** How long a request may spend on the database, so that a 503 is sent within 10 s. */
export const DATABASE_TIMEOUT_MS = 8000
const ROLLBACK_TIMEOUT_MS = 1000
const LOAN_ENDED = new Error('The connection has gone back to the pool.')

/** Deadlines are on the monotonic clock of `performance.now()`. */
export const deadlineIn = (milliseconds: number): number => performance.now() + milliseconds

/** Never negative, since Node prints a warning about a timer that is. */
export const timeLeft = (deadline: number): number => Math.max(deadline - performance.now(), 0)

/** Stops waiting for `work` at `deadline`. */
export function byDeadline<Result>(work: Promise<Result>, deadline: number): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(deadlinePassed()), timeLeft(deadline))
    work.then(
      (result) => {
        clearTimeout(timer)
        resolve(result)
      },
      (error: Error) => {
        clearTimeout(timer)
        reject(error)
      },
    )
  })
}

/** A connection on loan. Once the loan ends, every query is refused, so that none can run after the rollback. */
export interface Connection {
  query: <Row extends QueryResultRow>(sql: string | QueryConfig, values?: unknown[]) => Promise<QueryResult<Row>>
  /** Starts a query that reads or writes its own rows, such as a cursor. */
  submit: (query: Submittable) => void
  /** Has the connection closed when the loan ends, because its session is not fit for the next borrower. */
  discard: () => void
  /** For one of the server's timeouts, which must end the work because Postgres does not notice a closed socket. */
  millisecondsLeft: () => number
  /** Rejects with `DatabaseUnavailable` as soon as the deadline passes or the connection is lost. */
  lost: Promise<never>
}

/**
 * Lends `work` a connection until `deadline`. `work` that resolves must have ended any transaction that it began. After
 * anything else the connection is reused only if a ROLLBACK has succeeded on it, and is otherwise closed.
 *
 * An outage or a missed deadline rejects with `DatabaseUnavailable`.
 */
export async function withConnection<Result>(
  pool: Pool,
  deadline: number,
  work: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  let ended: Error | undefined
  const { promise: lost, reject: lose } = Promise.withResolvers<never>()
  const end = (error: Error): void => lose((ended ??= error))
  const onError = (cause: unknown): void => end(new DatabaseUnavailable(cause))
  const timer = setTimeout(() => end(deadlinePassed()), timeLeft(deadline))

  const client = await new Promise<PoolClient>((resolve, reject) => {
    lost.catch(reject)
    // The callback form leaves no moment in which the connection has no error listener.
    pool.connect((error, client) => {
      if (!client) onError(error)
      else if (ended) client.release()
      else resolve(client.on('error', onError))
    })
  }).catch((error: unknown) => {
    clearTimeout(timer)
    throw error
  })

  let isDiscarded = false
  const connection: Connection = {
    query: (sql, values) =>
      new Promise((resolve, reject) => {
        if (ended) throw ended
        client.query(sql as string, values as unknown[], (error, result) => {
          if (isClientTimeout(error)) onError(error)
          if (error) reject(ended ?? error)
          else resolve(result)
        })
      }),
    submit(query) {
      if (ended) throw ended
      client.query(query)
    },
    discard: () => (isDiscarded = true),
    millisecondsLeft: () => Math.max(Math.ceil(timeLeft(deadline)), 1),
    lost,
  }
  const giveBack = (isReusable: boolean): void => client.off('error', onError).release(isDiscarded || !isReusable)

  try {
    const result = await Promise.race([work(connection), lost])
    ended ??= LOAN_ENDED
    giveBack(true)
    return result
  } catch (error) {
    const cause = ended ?? error
    ended ??= LOAN_ENDED
    const rollback = rollBack(client)
    void rollback.then((ending) => giveBack(ending === 'done'))
    // After an outage the outcome is unknown whatever the rollback does, so the caller need not wait for it.
    if (cause instanceof DatabaseUnavailable) throw cause
    throw isOutage(cause) || (await rollback) === 'failed' ? new DatabaseUnavailable(cause) : cause
  } finally {
    clearTimeout(timer)
  }
}

/**
 * The ROLLBACK queues behind any query that is still running, which the server is about to time out. Waiting for that
 * keeps the backend in the pool's count, where closing at once would let a new one start beside it.
 */
function rollBack(client: PoolClient): Promise<'done' | 'failed' | 'overdue'> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ROLLBACK_TIMEOUT_MS, 'overdue')
    client.query('ROLLBACK', (error) => {
      clearTimeout(timer)
      resolve(error ? 'failed' : 'done')
    })
  })
}
