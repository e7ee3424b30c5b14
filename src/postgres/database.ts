import pg from 'pg'
import { DATABASE_TIMEOUT_MS, deadlineIn } from './connection.js'
import { read } from './statements.js'

const PING_TIMEOUT_MS = 2000

export interface Database {
  pool: pg.Pool
  close: () => Promise<void>
}

export function connect(config: pg.PoolConfig): Database {
  const pool = new pg.Pool({
    fallback_application_name: 'idempotent-orders',
    connectionTimeoutMillis: DATABASE_TIMEOUT_MS,
    ...config,
  })
  // The pool drops an idle connection that breaks. If the outage lasts, the next request reports it.
  pool.on('error', () => {})
  return { pool, close: () => pool.end() }
}

export async function ping(pool: pg.Pool): Promise<void> {
  await read(pool, deadlineIn(PING_TIMEOUT_MS), (connection) => connection.query('SELECT 1'))
}
