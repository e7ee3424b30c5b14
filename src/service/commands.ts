import { buildApp } from './app.js'
import { requireSafeToServe, type Settings } from './settings.js'
import { connect, type Database } from '../postgres/database.js'
import { migrate, pendingMigrations } from '../postgres/migrations.js'

/** Makes a failure name the setting to look at. */
async function blaming<Result>(setting: string, step: () => Promise<Result>): Promise<Result> {
  try {
    return await step()
  } catch (error) {
    const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException
    throw new Error(`${setting}: ${message || code}`, { cause: error })
  }
}

async function openDatabase({ DATABASE_URL, DATABASE_POOL_SIZE, DATA_DIR }: Settings): Promise<Database> {
  if (DATABASE_URL) return connect({ connectionString: DATABASE_URL, max: DATABASE_POOL_SIZE })
  // Loaded late, so that production never pays for it.
  const { openEmbedded } = await import('../postgres/embedded.js')
  return openEmbedded(DATA_DIR)
}

/** Starts the service, and returns the function that stops it. */
export async function serve(settings: Settings): Promise<() => Promise<void>> {
  requireSafeToServe(settings)
  const source = settings.DATABASE_URL ? 'DATABASE_URL' : 'DATA_DIR'
  const { pool, close } = await blaming(source, () => openDatabase(settings))
  const app = await buildApp(settings, pool)

  if (settings.MIGRATE) {
    for (const name of await blaming(source, () => migrate(pool))) app.log.info(`Applied migration ${name}`)
  } else {
    const pending = await blaming(source, () => pendingMigrations(pool))
    if (pending.length) throw new Error(`MIGRATE is false, but ${pending[0]} is pending: run idempotent-orders migrate`)
  }
  await app.ready()
  await blaming('HOST and PORT', () => app.listen({ host: settings.HOST, port: settings.PORT }))

  return async () => {
    app.log.info('Stopping')
    await app.drain()
    await close()
    app.log.info('Stopped')
  }
}

/** Applies the pending migrations, and returns their names. */
export async function migrateOnly(settings: Settings): Promise<string[]> {
  if (!settings.DATABASE_URL) throw new Error('migrate needs DATABASE_URL')
  const { pool, close } = await openDatabase(settings)
  return blaming('DATABASE_URL', () => migrate(pool)).finally(close)
}
