import { startCluster } from '../support/cluster.ts'
import { startDatabaseProxy } from '../support/database-proxy.ts'
import { startGateway } from '../support/gateway.ts'
import { times } from '../support/http.ts'
import { freePort, run } from '../support/programs.ts'
import { CLI, SECRET, startServer } from '../support/service.ts'
import { sql, urlWith } from '../support/sql.ts'

export const TENANTS = ['north', 'south', 'east', 'west']
/** The replicas' role. It owns their database, and is no superuser. */
export const SERVICE = 'orders'

const POOL_SIZE = 10
const REPLICAS = 2
export const BACKEND_LIMIT = 2 * POOL_SIZE * REPLICAS

/** One replica gives up on a query long before the server does, as many applications' pools are set to. */
export const ONE_IMPATIENT_REPLICA = ['', 'query_timeout=1000']

export const asService = (url) => urlWith(url, { username: SERVICE, password: SERVICE })

// Off by default, so that a crash loses whatever the service did not itself make durable.
const startOneServer = () => startCluster({ synchronous_commit: 'off', wal_keep_size: '1GB', max_connections: 200 })

/** nginx, two replicas, a proxy that can misbehave, and Postgres: all real processes but the proxy. */
export async function startWorld({ startDatabase = startOneServer, nodeOptions = [], urlOptions = [] } = {}) {
  const cluster = await startDatabase()
  await sql(cluster.url, `CREATE ROLE ${SERVICE} LOGIN PASSWORD '${SERVICE}'`)
  await sql(cluster.url, `ALTER DATABASE postgres OWNER TO ${SERVICE}`)
  await run(process.execPath, [CLI, 'migrate'], { env: { DATABASE_URL: asService(cluster.url) } })

  const proxy = await startDatabaseProxy(asService(cluster.url))
  const startReplica = (index, PORT) =>
    startServer([...nodeOptions, CLI], {
      PORT,
      DATABASE_URL: urlWith(proxy.url, { search: urlOptions[index] ?? '' }),
      DATABASE_POOL_SIZE: POOL_SIZE,
      GATEWAY_SECRET: SECRET,
    })
  const replicas = await times(REPLICAS, async (index) => startReplica(index, await freePort()))
  const gateway = await startGateway(
    replicas.map(({ url }) => url),
    TENANTS,
  )

  const world = {
    cluster,
    proxy,
    replicas,
    gateway,
    /** Returns how the old process ended. */
    async restartReplica(index, signal) {
      const ending = await replicas[index].stop(signal)
      replicas[index] = await startReplica(index, new URL(replicas[index].url).port)
      return ending
    },
    connectTo(databaseUrl) {
      proxy.target = databaseUrl
      proxy.cutAll()
    },
    stop: () =>
      Promise.all([gateway.stop(), world.cluster.crash(), ...replicas.map((replica) => replica.stop('SIGKILL'))]),
  }
  return world
}
