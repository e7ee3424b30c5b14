import { readdirSync } from 'node:fs'
import { basename, join } from 'node:path'
import type { ClientBase, Pool } from 'pg'
import { DATABASE_TIMEOUT_MS, deadlineIn, withConnection } from './connection.ts'
import { read, readSql, run, serverTimeouts } from './statements.ts'

const FOLDER = join(import.meta.dirname, '../../migrations')
const HISTORY_TABLE = 'idempotent_orders_migrations'
const MIGRATION_TIMEOUT_MS = 60 * 60 * 1000

/** Needs no right to change the schema. */
export async function pendingMigrations(pool: Pool): Promise<string[]> {
  const applied = await read(pool, deadlineIn(DATABASE_TIMEOUT_MS), async (connection) => {
    const history = await run(connection, 'SELECT WHERE to_regclass($1) IS NOT NULL', [HISTORY_TABLE])
    return history.length ? run<{ name: string }>(connection, `SELECT name FROM ${HISTORY_TABLE}`) : []
  })
  return readdirSync(FOLDER)
    .map((file) => basename(file, '.sql'))
    .filter((name) => !applied.some((migration) => migration.name === name))
}

/** Applies the pending migrations, and returns their names. */
export async function migrate(pool: Pool): Promise<string[]> {
  if ((await pendingMigrations(pool)).length === 0) return []
  // Loaded late because most starts have nothing to apply.
  const { runner } = await import('node-pg-migrate')

  return withConnection(pool, deadlineIn(MIGRATION_TIMEOUT_MS), async (client) => {
    // Unlike the runner's session lock, a transaction's lock works through PgBouncer.
    // Read committed lets a replica that waited for it see what the first one applied.
    await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${serverTimeouts(client)}`)
    await client.query('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [HISTORY_TABLE])
    await client.query(readSql('writes'))
    const { rows } = await client.query<{ schema: string }>('SELECT current_schema() AS schema')
    const applied = await runner({
      dbClient: client as unknown as ClientBase,
      dir: FOLDER,
      direction: 'up',
      migrationsSchema: rows[0]?.schema,
      migrationsTable: HISTORY_TABLE,
      noLock: true,
      singleTransaction: true,
      log: () => {},
    })
    await client.query('COMMIT')
    return applied.map(({ name }) => name)
  })
}
