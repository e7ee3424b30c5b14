import { randomBytes } from 'node:crypto'
import pg from 'pg'
import { scratchFolder } from './programs.ts'
import { createDatabase } from './sql.ts'

const { TEST_DATABASE_URL, TEST_TEMPLATE } = process.env

/** Options for a test that needs more than the embedded database's one connection. */
export const POSTGRES = { skip: !TEST_DATABASE_URL && 'needs a Postgres server' }

const newName = () => `${TEST_TEMPLATE}_${randomBytes(4).toString('hex')}`

export const migratedDatabase = () => createDatabase(TEST_DATABASE_URL, newName(), TEST_TEMPLATE)
export const emptyDatabase = () => createDatabase(TEST_DATABASE_URL, newName())

/** Settings for a new database: on the server if there is one, or else embedded. */
export async function anyDatabase() {
  return TEST_DATABASE_URL ? { DATABASE_URL: await migratedDatabase() } : { DATA_DIR: scratchFolder() }
}

/** A pool on a new database of either kind, with the schema. It closes with the test. */
export async function anyPool(t, config = {}) {
  if (TEST_DATABASE_URL) {
    const pool = new pg.Pool({ connectionString: await migratedDatabase(), ...config }).on('error', () => {})
    t.teardown(() => pool.end())
    return pool
  }
  const { openEmbedded } = await import('../../src/postgres/embedded.ts')
  const { migrate } = await import('../../src/postgres/migrations.ts')
  const { pool, close } = await openEmbedded(scratchFolder())
  t.teardown(close)
  await migrate(pool)
  return pool
}
