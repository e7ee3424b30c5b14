import { startCluster } from '../support/cluster.js'
import { startDatabaseProxy } from '../support/database-proxy.js'
import { startGateway } from '../support/gateway.js'
import { times } from '../support/http.js'
import { freePort } from '../support/programs.js'
import { CLI, SECRET, startServer } from '../support/service.js'

export const TENANTS = ['north', 'south', 'east', 'west']

/** nginx, two replicas, a proxy that can misbehave, and Postgres: all real processes but the proxy. */
export async function startWorld(nodeOptions = []) {
  // Off by default, so that a crash loses whatever the service did not itself make durable.
  const cluster = await startCluster({ synchronous_commit: 'off', wal_keep_size: '1GB' })
  const proxy = await startDatabaseProxy(cluster.url)
  const startReplica = (PORT) =>
    startServer([...nodeOptions, CLI], { PORT, DATABASE_URL: proxy.url, GATEWAY_SECRET: SECRET })
  const replicas = await times(2, async () => startReplica(await freePort()))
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
      replicas[index] = await startReplica(new URL(replicas[index].url).port)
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
