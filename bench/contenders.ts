import { createClient } from 'idempotent-orders/client'
import { startCluster } from '../test/support/cluster.js'
import { freePort, isListening, launch, run, scratchFolder } from '../test/support/programs.js'
import { CLI, ROOT, SECRET, startServer, startService } from '../test/support/service.js'
import { count, createDatabase, sql } from '../test/support/sql.js'

export interface Contender {
  url: string
  databaseUrl: string
  /** Forgets every order and key. */
  reset: () => Promise<unknown>
  /** Counts the rows of an SQL `FROM` clause. */
  count: (from: string) => Promise<number>
  peakMemoryMiB: () => number
  stop: () => Promise<unknown>
}

// Durability is left as it comes. Only the memory and the checkpoint spacing are a server's.
export const cluster = await startCluster({ shared_buffers: '2GB', max_wal_size: '8GB' })

let databases = 0
export async function migratedDatabase(): Promise<string> {
  const url = await createDatabase(cluster.url, `bench_${++databases}`)
  await run(process.execPath, [CLI, 'migrate'], { env: { DATABASE_URL: url } })
  return url
}

type Server = Pick<Contender, 'url' | 'peakMemoryMiB' | 'stop'>

const contender = (server: Server, databaseUrl: string): Contender => ({
  ...server,
  databaseUrl,
  reset: () => sql(databaseUrl, 'TRUNCATE orders, idempotency_keys RESTART IDENTITY'),
  count: (from) => count(databaseUrl, from),
})

export const stopAll = (...servers: Pick<Contender, 'stop'>[]): Promise<unknown> =>
  Promise.all(servers.map((server) => server.stop()))

/** `connectTo` is the way to the database, if that is not direct. */
export async function service(databaseUrl: string, connectTo: string = databaseUrl): Promise<Contender> {
  return contender(await startService({ DATABASE_URL: connectTo, GATEWAY_SECRET: SECRET }), databaseUrl)
}

/** Its database cannot be reached from here, so it is never emptied, and its newest id is its count. */
export async function embeddedService(): Promise<Contender> {
  const server = await startService({ DATA_DIR: scratchFolder() })
  const client = createClient({ baseUrl: server.url })
  const newestId = async (): Promise<number> => (await client.page({ direction: 'desc', limit: 1 })).data[0]?.id ?? 0
  return { ...contender(server, ''), reset: () => Promise.resolve(), count: newestId }
}

export async function rival(name: 'redis' | 'plain' | 'plugin' | 'ceiling', env: object = {}): Promise<Contender> {
  const url = await migratedDatabase()
  // These two keep their keys elsewhere, so they do not pay for an index on the order's.
  if (name === 'redis' || name === 'plugin')
    await sql(url, 'ALTER TABLE orders DROP CONSTRAINT orders_idempotency_key_unique')
  // With the V8 flag that the service gives itself.
  const args = ['--no-allocation-site-pretenuring', '--import=tsx', `${ROOT}bench/rivals.ts`, name]
  return contender(await startServer(args, { DATABASE_URL: url, ...env }), url)
}

/** Redis runs with no persistence at all, its fastest setting. */
export async function redisPeer(): Promise<Contender> {
  const port = String(await freePort())
  const redis = launch('redis-server', ['--port', port, '--bind', '127.0.0.1', '--save', '', '--appendonly', 'no'])
  await redis.ready(() => isListening(port))
  const peer = await rival('redis', { REDIS_URL: `redis://127.0.0.1:${port}` })
  const stop = (): Promise<unknown> => peer.stop().then(() => redis.stop())
  return { ...peer, stop, reset: () => Promise.all([peer.reset(), run('redis-cli', ['-p', port, 'flushall'])]) }
}
