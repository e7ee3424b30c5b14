import { buildApp } from './app.ts'
import { requireSafeToServe, type Settings } from './settings.ts'
import { checkOrders } from '../orders/database.ts'
import { connectTo, tlsAdvice, type Database } from '../postgres/database.ts'
import { migrate, pendingMigrations } from '../postgres/migrations.ts'

// Past Node's 511, one tenant's burst of connections would make the system drop everyone else's for a second.
const ACCEPT_BACKLOG = 4096

/** Makes a failure name the setting to look at, and the fix if one is known. */
function blame(setting: string, error: unknown): Error {
  const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException & { detail?: string }
  // Here the detail names the view that is in a migration's way. Elsewhere it may quote a row.
  const dependent = /^(0A000|2BP01)$/.test(cause.code ?? '') ? cause.detail : undefined
  const message = [cause.message || cause.code, dependent, tlsAdvice(cause)].filter(Boolean).join('. ')
  return new Error(`${setting}: ${message}`, { cause: error })
}

async function blaming<Result>(setting: string, step: () => Promise<Result>): Promise<Result> {
  try {
    return await step()
  } catch (error) {
    throw blame(setting, error)
  }
}

async function openDatabase(settings: Settings, exit: (error: Error) => never): Promise<Database> {
  if (settings.DATABASE_URL) return connectTo(settings.DATABASE_URL, settings.DATABASE_POOL_SIZE)
  // Loaded late, so that production never pays for it.
  const { openEmbedded } = await import('../postgres/embedded.ts')
  return openEmbedded(settings.DATA_DIR, (error) => exit(blame('DATA_DIR', error)))
}

/** Starts the service, and returns the function that stops it. It calls `exit` if it cannot go on. */
export async function serve(settings: Settings, exit: (error: Error) => never): Promise<() => Promise<void>> {
  requireSafeToServe(settings)
  const source = settings.DATABASE_URL ? 'DATABASE_URL' : 'DATA_DIR'
  const { pool, close } = await blaming(source, () => openDatabase(settings, exit))
  const app = await buildApp(settings, pool)

  if (settings.MIGRATE) {
    for (const name of await blaming(source, () => migrate(pool))) app.log.info(`Applied migration ${name}`)
  } else {
    const pending = await blaming(source, () => pendingMigrations(pool))
    if (pending.length) throw new Error(`MIGRATE is false, but ${pending[0]} is pending: run idempotent-orders migrate`)
  }
  await blaming(source, () => checkOrders(pool))
  await app.ready()
  const address = { host: settings.HOST, port: settings.PORT, backlog: ACCEPT_BACKLOG }
  await blaming('HOST and PORT', () => app.listen(address))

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
  const { pool, close } = connectTo(settings.DATABASE_URL, settings.DATABASE_POOL_SIZE)
  return blaming('DATABASE_URL', () => migrate(pool)).finally(close)
}
