// No container runs here. Compose itself resolves the file, and each service's command then runs as a local process.
import { appendFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { runner } from 'node-pg-migrate'
import t from 'tap'
import { ordersApi } from '../support/api.ts'
import { startCluster } from '../support/cluster.ts'
import { post, send } from '../support/http.ts'
import { findProgram, needs, run, scratchFolder } from '../support/programs.ts'
import { ROOT, startService } from '../support/service.ts'
import { sql } from '../support/sql.ts'

const COMPOSE = needs('docker-compose', 'openssl', 'postgres', 'psql')

/** Runs deploy/up.sh in a copy of the checkout that has these secrets, and returns the services that it would start. */
async function up(secrets = {}) {
  const cwd = scratchFolder()
  for (const path of ['deploy', 'docker-compose.yml']) {
    cpSync(ROOT + path, join(cwd, path), { recursive: true, filter: (source) => source !== `${ROOT}deploy/secrets` })
  }
  mkdirSync(join(cwd, 'deploy/secrets'))
  for (const [name, text] of Object.entries<string>(secrets)) writeFileSync(join(cwd, 'deploy/secrets', name), text)
  writeFileSync(join(cwd, 'docker'), '#!/bin/sh\n', { mode: 0o755 })
  await run('sh', ['deploy/up.sh'], { cwd, env: { PATH: `${cwd}:${process.env.PATH}` } })
  // Compose prints each "$" doubled, so that its output can be read as a Compose file again.
  return JSON.parse((await run('docker-compose', ['config', '--format=json'], { cwd })).replaceAll('$$', '$')).services
}

/** A server as the Postgres image makes it: a superuser and its database, and passwords for all but the test. */
async function startPostgres(t, { POSTGRES_USER, POSTGRES_PASSWORD, POSTGRES_DB }) {
  const cluster = await startCluster()
  t.teardown(cluster.crash)
  await sql(cluster.url, `CREATE ROLE ${POSTGRES_USER} SUPERUSER LOGIN PASSWORD '${POSTGRES_PASSWORD}'`)
  await sql(cluster.url, `CREATE DATABASE ${POSTGRES_DB} OWNER ${POSTGRES_USER}`)
  const [{ hba_file }] = await sql(cluster.url, 'SHOW hba_file')
  writeFileSync(hba_file, 'host postgres postgres all trust\n')
  appendFileSync(hba_file, 'host all all all scram-sha-256\n')
  await sql(cluster.url, 'SELECT pg_reload_conf()')
  return { ...cluster, urlOf: (role, password) => `postgres://${role}:${password}@127.0.0.1:${cluster.port}/orders` }
}

async function startReplica(t, services, { port }) {
  const local = ({ environment }) => ({
    ...environment,
    DATABASE_URL: environment.DATABASE_URL.replace('@postgres/', `@127.0.0.1:${port}/`),
  })
  const PATH = `${process.env.PATH}:${join(findProgram('psql'), '..')}`
  for (const step of [services.migrate, services.grant]) {
    await run(step.entrypoint[0], step.entrypoint.slice(1), { cwd: ROOT, env: { ...local(step), PATH } })
  }
  const replica = await startService(local(services['orders-1']))
  t.teardown(() => replica.stop('SIGKILL'))
  const headers = { 'x-gateway-secret': services.gateway.environment.GATEWAY_SECRET, 'x-tenant-id': 'shop' }
  return { url: replica.url, headers, ...ordersApi(replica.url, headers) }
}

t.test('on a new volume, the replicas do all their work as a role that can do little else', COMPOSE, async (t) => {
  const services = await up()
  const postgres = await startPostgres(t, services.postgres.environment)
  await startReplica(t, services, postgres)
  const { url, headers, ...api } = await startReplica(t, services, postgres)

  const { id } = (await api.create('key')).body
  const statuses = {
    cancel: (await api.close('cancel', id, 'key')).status,
    redact: (await post(`${url}/orders/${id}/redact`, 'key', undefined, headers)).status,
    list: (await api.list()).status,
    ready: (await send(`${url}/readyz`)).status,
  }
  t.strictSame(statuses, { cancel: 200, redact: 200, list: 200, ready: 200 })
  t.equal((await send(`${url}/events`, { headers })).body.data.length, 3)

  const sessions = "SELECT DISTINCT usename FROM pg_stat_activity WHERE application_name = 'idempotent-orders'"
  t.strictSame(await sql(postgres.url, sessions), [{ usename: 'orders_service' }])
  const { PGPASSWORD } = services['orders-1'].environment
  for (const statement of ['DELETE FROM orders', 'DROP TABLE orders', 'CREATE TABLE other ()', 'CREATE ROLE other']) {
    await t.rejects(sql(postgres.urlOf('orders_service', PGPASSWORD), statement), { code: '42501' }, statement)
  }
  await t.rejects(sql(postgres.urlOf('orders', PGPASSWORD), 'SELECT'), { code: '28P01' })
})

t.test("0.1's volume and secrets keep working, and the replicas lose the owner's password", COMPOSE, async (t) => {
  const secret = '$HOME"${x}\'#-0123456789-0123456789'
  const services = await up({
    'postgres.env': 'POSTGRES_PASSWORD=owners\n',
    'service.env': `PGPASSWORD=owners\nGATEWAY_SECRET=${secret}\n`,
    'gateway.env': `GATEWAY_SECRET=${secret}\n`,
  })
  t.equal(services.gateway.environment.GATEWAY_SECRET, secret, 'a secret is taken as it is written')
  t.notMatch(JSON.stringify(services['orders-1']), 'owners')

  const postgres = await startPostgres(t, services.postgres.environment)
  const databaseUrl = postgres.urlOf('orders', 'owners')
  const migrationsTable = 'idempotent_orders_migrations'
  await runner({ databaseUrl, migrationsTable, dir: `${ROOT}migrations`, direction: 'up', count: 2, log: () => {} })
  await sql(
    databaseUrl,
    "INSERT INTO orders (tenant, idempotency_key, item, quantity, price) VALUES ('shop', 'old', 'Old', 1, 1)",
  )
  const api = await startReplica(t, services, postgres)
  t.hasStrict(await api.create('old'), { status: 200, body: { id: 1, item: 'Old' } })
  t.equal((await api.create('new')).status, 201)
})

t.test('.dockerignore lets in every file that the Dockerfile copies', async (t) => {
  const allowed = readFileSync(`${ROOT}.dockerignore`, 'utf8').match(/(?<=^!).+/gm)
  const copied = readFileSync(`${ROOT}Dockerfile`, 'utf8')
    .match(/^COPY (?!--from).+/gm)
    .flatMap((line) => line.split(' ').slice(1, -1))
    .filter((word) => !word.startsWith('--'))
  t.strictSame(new Set(copied), new Set(allowed))
})
