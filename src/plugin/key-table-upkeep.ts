import { readFileSync } from 'node:fs'
import type { Pool } from 'pg'

/** The SQL that creates the key table and its procedures. It is safe to run at every start. */
export const migration: string = readFileSync(
  new URL('../../migrations/0002_idempotency_keys.sql', import.meta.url),
  'utf8',
)

/** Deletes the keys saved before `before`, and returns how many. A retry with a deleted key runs again. */
export async function prune(pool: Pool, before: Date): Promise<number> {
  const { rowCount } = await pool.query('DELETE FROM idempotency_keys WHERE created_at < $1', [before.toISOString()])
  return rowCount ?? 0
}
