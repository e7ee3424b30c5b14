import type { QueryConfig, QueryResult, QueryResultRow } from 'pg'
import type { Connection } from '../postgres/connection.js'

/** The handler's share of the transaction that will also save the key. */
export interface Transaction {
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the same default as pg's own query
  query: <Row extends QueryResultRow = any>(sql: string | QueryConfig, values?: unknown[]) => Promise<QueryResult<Row>>
}

const ENDS_TRANSACTION = /^\s*(commit|end|abort|rollback(?!\s+((work|transaction)\s+)?to\b))\b/i

/** Runs `work` with a `Transaction` that stops working when `work` ends, as the connection is then lent on. */
export async function lendTransaction<Result>(
  client: Connection,
  work: (tx: Transaction) => Result | Promise<Result>,
): Promise<Result> {
  let open = true
  const query: Transaction['query'] = (sql, values) => {
    if (!open) return Promise.reject(new Error('tx was used after its handler returned. Await every query.'))
    if (ENDS_TRANSACTION.test(typeof sql === 'string' ? sql : sql.text)) {
      return Promise.reject(new Error('The plugin ends the transaction. Return to commit, or throw to roll back.'))
    }
    return client.query(sql, values)
  }
  try {
    return await work({ query })
  } finally {
    open = false
  }
}
