import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { urlWith } from './sql.ts'

/** A query that commits: a write of orders, or the end of a transaction. */
const COMMITS = /(create|close|redact)_orders|COMMIT\b/
/** The end of an answer that reports success, and leaves no transaction open. */
const SUCCEEDED = /(SELECT \d+|COMMIT)\0Z\0\0\0.I$/s

/** Stands between the service and Postgres, and misbehaves as told. */
export async function startDatabaseProxy(databaseUrl) {
  const sockets = new Set<any>()
  const clients = []
  const server = createServer({ noDelay: true }, (client) => {
    clients.push(client)
    const { hostname, port } = new URL(proxy.target)
    const upstream = connect({ host: hostname, port: Number(port || 5432), noDelay: true })
    let isCommitting = false
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from)
      from.on('error', () => {})
      from.on('close', () => {
        sockets.delete(from)
        if (!proxy.silent) to.destroy()
      })
      from.on('data', (data) => {
        // A connection that has lost bytes never works again.
        if (proxy.silent) {
          proxy.silenced++
          return from.removeAllListeners('data').resume()
        }
        const text = proxy.commitsToCut > 0 ? data.toString('latin1') : ''
        if (from === client) isCommitting = COMMITS.test(text)
        else if (isCommitting && SUCCEEDED.test(text)) {
          proxy.commitsToCut--
          return from.destroy()
        }
        if (from === client && proxy.delay) setTimeout(() => to.write(data), proxy.delay)
        else to.write(data)
      })
    }
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')

  const proxy = {
    url: urlWith(databaseUrl, { hostname: '127.0.0.1', port: (server.address() as any).port }),
    target: databaseUrl,
    /** Nothing gets through, not even the closing of a connection. */
    silent: false,
    /** How many connections have lost bytes that way. */
    silenced: 0,
    /** Milliseconds added to each query. */
    delay: 0,
    /** So many of the next commits lose their answer, and their connection. */
    commitsToCut: 0,
    /** Keeps back the answers on the connections that are open, until `release`. */
    holdAnswers() {
      clients.forEach((client) => client.cork())
      return {
        hasOne: () => clients.some(({ writableLength }) => writableLength > 0),
        release: () => clients.forEach((client) => client.uncork()),
      }
    },
    cutAll: () => sockets.forEach((socket) => socket.destroy()),
  }
  return proxy
}
