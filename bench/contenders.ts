import { readFileSync } from 'node:fs'
import { createClient } from 'idempotent-orders/client'
import { startCluster } from '../test/support/cluster.ts'
import { freePort, isListening, launch, run, scratchFolder } from '../test/support/programs.ts'
import { CLI, ROOT, SECRET, startServer, startService } from '../test/support/service.ts'
import { count, createDatabase, sql } from '../test/support/sql.ts'

export interface Contender {
  url: string
  databaseUrl: string
  /** Forgets every write and key. */
  reset: () => Promise<unknown>
  /** Counts the rows of an SQL `FROM` clause. */
  count: (from: string) => Promise<number>
  peakMemoryMiB: () => number
  cpuMicroseconds: () => number
}

// Durability is left as it comes. Only the memory and the checkpoint spacing are a server's.
export const POSTGRES_SETTINGS = { shared_buffers: '2GB', max_wal_size: '8GB' }
export const cluster = await startCluster(POSTGRES_SETTINGS)

const undoings: (() => Promise<unknown>)[] = []
export const afterSuite = (undo: () => Promise<unknown>): void => void undoings.push(undo)

/** Stops a suite's servers and drops its databases, so that no vacuum of theirs runs during the next. */
export async function cleanUp(): Promise<void> {
  for (const undo of undoings.splice(0).reverse()) await undo()
}

let databases = 0
export async function emptyDatabase(serverUrl: string = cluster.url): Promise<string> {
  const name = `bench_${++databases}`
  const url = await createDatabase(serverUrl, name)
  afterSuite(() => sql(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`))
  return url
}

export async function migratedDatabase(serverUrl?: string): Promise<string> {
  const url = await emptyDatabase(serverUrl)
  await run(process.execPath, [CLI, 'migrate'], { env: { DATABASE_URL: url } })
  return url
}

/** The user and system time of a process so far. Linux counts them in hundredths of a second. */
function cpuMicroseconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? []
  return (Number(fields[11]) + Number(fields[12])) * 10_000
}

function contender(server: Awaited<ReturnType<typeof startServer>>, databaseUrl: string, tables: string): Contender {
  afterSuite(() => server.stop('SIGKILL'))
  return {
    ...server,
    databaseUrl,
    reset: () => sql(databaseUrl, `TRUNCATE ${tables} RESTART IDENTITY CASCADE`),
    count: (from) => count(databaseUrl, from),
    cpuMicroseconds: () => cpuMicroseconds(server.pid),
  }
}

/** `connectTo` is the way to the database, if that is not direct. */
export async function service(databaseUrl: string, connectTo: string = databaseUrl): Promise<Contender> {
  return contender(await startService({ DATABASE_URL: connectTo, GATEWAY_SECRET: SECRET }), databaseUrl, 'orders')
}

/** With no gateway in front, and so with one tenant. */
export async function localService(databaseUrl: string): Promise<Contender> {
  return contender(await startService({ DATABASE_URL: databaseUrl }), databaseUrl, 'orders')
}

/** Its database cannot be reached from here, so it is never emptied, and its newest id is its count. */
export async function embeddedService(): Promise<Contender> {
  const server = await startService({ DATA_DIR: scratchFolder() })
  const client = createClient({ baseUrl: server.url })
  const newestId = async (): Promise<number> => (await client.page({ direction: 'desc', limit: 1 })).data[0]?.id ?? 0
  return { ...contender(server, '', ''), reset: () => Promise.resolve(), count: newestId }
}

/** With no persistence at all, its fastest setting. */
async function startRedis(): Promise<string> {
  const port = String(await freePort())
  const redis = launch('redis-server', ['--port', port, '--bind', '127.0.0.1', '--save', '', '--appendonly', 'no'])
  afterSuite(() => redis.stop())
  await redis.ready(() => isListening(port))
  return `redis://127.0.0.1:${port}`
}

/** One of the programs in `servers/`, in the variant `name`. `tables` are those that it writes to. */
export async function rival(program: string, name: string, databaseUrl: string, tables: string): Promise<Contender> {
  const redisUrl = name === 'redis' ? await startRedis() : undefined
  // With the V8 flag that the service gives itself.
  const args = ['--no-allocation-site-pretenuring', `${ROOT}bench/servers/${program}.ts`, name]
  const started = contender(
    await startServer(args, { DATABASE_URL: databaseUrl, REDIS_URL: redisUrl }),
    databaseUrl,
    tables,
  )
  if (!redisUrl) return started
  return { ...started, reset: () => Promise.all([started.reset(), run('redis-cli', ['-u', redisUrl, 'flushall'])]) }
}

/** Another way to take an order, on the service's own table. */
export async function ordersRival(name: 'redis' | 'plain' | 'ceiling', serverUrl?: string): Promise<Contender> {
  const url = await migratedDatabase(serverUrl)
  // It keeps its keys elsewhere, so it does not pay for an index on the order's.
  if (name === 'redis') await sql(url, 'ALTER TABLE orders DROP CONSTRAINT orders_idempotency_key_unique')
  return rival('orders', name, url, 'orders')
}
