// The Postgres server that the tests share.
import { startCluster } from './cluster.ts'
import { findProgram, run } from './programs.ts'
import { CLI } from './service.ts'
import { createDatabase, sql } from './sql.ts'

async function findServer() {
  const url = process.env.TEST_DATABASE_URL
  if (url) return { url, origin: 'TEST_DATABASE_URL' }

  if (findProgram('postgres')) {
    // The tests that crash a server start one of their own.
    const cluster = await startCluster({ fsync: 'off', max_connections: 500 })
    return { url: cluster.url, origin: findProgram('postgres'), stop: cluster.crash }
  }

  const { PostgreSqlContainer } = await import('@testcontainers/postgresql')
  const container = await new PostgreSqlContainer('postgres:17-alpine').start().catch(() => undefined)
  return container && { url: container.getConnectionUri(), origin: 'Docker', stop: () => container.stop() }
}

/** Finds a server, and makes the template that each test clones. `env` tells the tests of both. */
export async function prepareTestServer() {
  const server = await findServer()
  if (!server) {
    const description = 'embedded, since there is no TEST_DATABASE_URL, installed Postgres or Docker'
    return { description, env: {}, stop() {} }
  }

  const template = `orders_test_${process.pid}`
  await run(process.execPath, [CLI, 'migrate'], { env: { DATABASE_URL: await createDatabase(server.url, template) } })
  const [{ server_version }] = await sql(server.url, 'SHOW server_version')

  async function dropDatabases() {
    const ours = await sql(server.url, 'SELECT datname FROM pg_database WHERE datname ~ $1', [`^${template}(_|$)`])
    for (const { datname } of ours) await sql(server.url, `DROP DATABASE ${datname} WITH (FORCE)`)
  }
  return {
    description: `Postgres ${server_version.split(' ')[0]}, from ${server.origin}`,
    env: { TEST_DATABASE_URL: server.url, TEST_TEMPLATE: template },
    stop: server.stop ?? dropDatabases,
  }
}
