// `npm test`: finds a Postgres, makes the template that each test clones, and runs tap with our arguments.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { PostgreSqlContainer } from '@testcontainers/postgresql'
import { run } from './programs.js'
import { CLI, ROOT } from './service.js'
import { createDatabase, sql } from './sql.js'

const container = process.env.TEST_DATABASE_URL
  ? undefined
  : await new PostgreSqlContainer('postgres:17-alpine').start().catch(() => undefined)
const serverUrl = process.env.TEST_DATABASE_URL || container?.getConnectionUri()
const template = `orders_test_${process.pid}`

if (serverUrl)
  await run(process.execPath, [CLI, 'migrate'], { env: { DATABASE_URL: await createDatabase(serverUrl, template) } })
else console.log('No TEST_DATABASE_URL and no Docker: using the embedded database, and skipping what needs a server.')

const env = { ...process.env, TEST_DATABASE_URL: serverUrl ?? '', TEST_TEMPLATE: template }
const [code] = await once(
  spawn(`${ROOT}node_modules/.bin/tap`, process.argv.slice(2), { env, stdio: 'inherit' }),
  'exit',
)

if (serverUrl) {
  for (const { datname } of await sql(serverUrl, 'SELECT datname FROM pg_database WHERE datname ~ $1', [
    `^${template}(_|$)`,
  ])) {
    await sql(serverUrl, `DROP DATABASE ${datname} WITH (FORCE)`)
  }
}
await container?.stop()
process.exitCode = code ?? 1
