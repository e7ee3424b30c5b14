import { existsSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { serviceFor } from './support/api.ts'
import { emptyDatabase, POSTGRES } from './support/database.ts'
import { npm } from './support/npm.ts'
import { run, scratchFolder } from './support/programs.ts'
import { ROOT } from './support/service.ts'

const tarballs = scratchFolder()
await run(process.execPath, ['scripts/pack.ts', tarballs], { cwd: ROOT })

/** A new project outside the checkout that has installed one of the packages. */
async function projectWith(name) {
  const cwd = scratchFolder()
  writeFileSync(join(cwd, 'package.json'), '{}')
  const tarball = readdirSync(tarballs).find((file) => file.startsWith(name))
  await npm(cwd, 'install', join(tarballs, tarball))
  return cwd
}

/** Type-checks a program and the packages' declarations, and runs it as an ES module and as CommonJS. */
async function outputsOf(cwd, source, argument) {
  for (const file of ['program.mts', 'program.cts']) writeFileSync(join(cwd, file), source)
  const flags = ['--strict', '--module', 'nodenext', '--skipDefaultLibCheck']
  await run(`${ROOT}node_modules/.bin/tsc`, [...flags, 'program.mts', 'program.cts'], { cwd })
  const outputOf = async (file) => (await run(process.execPath, [file, argument], { cwd })).trim()
  return { esm: await outputOf('program.mjs'), commonJs: await outputOf('program.cjs') }
}

const CLIENT = `
import { createClient, type WriteResult } from 'idempotent-orders-client'
declare const process: { argv: string[] }

const orders = createClient({ baseUrl: process.argv[2] })
// @ts-expect-error: a line with no price
void (() => orders.create({ lines: [{ item: 'Widget', quantity: 1 }] }))
orders
  .create({ lines: [{ item: 'Widget', quantity: 3, price: 0.1 }] }, { key: 'key' })
  .then(({ order, replayed }: WriteResult) => console.log(order.lines[0].total_price, replayed))
`

t.test('the client installs alone', async (t) => {
  const [cwd, api] = await Promise.all([projectWith('idempotent-orders-client'), serviceFor(t)])
  const installed = readdirSync(join(cwd, 'node_modules')).filter((name) => !name.startsWith('.'))
  t.strictSame(installed, ['idempotent-orders-client'])
  t.strictSame(await outputsOf(cwd, CLIENT, api.url), { esm: '0.3 false', commonJs: '0.3 true' })
})

const ONCE = `
import { migration, once, TransactionalPool } from 'fastify-idempotent-routes/once'

async function main() {
  const pool = new TransactionalPool({ connectionString: process.argv[2] })
  await pool.query(migration)
  const { value, replayed } = await once(pool, { scope: 'shop', operation: 'ship', key: 'key' }, () => ({ id: 7 }))
  // @ts-expect-error: a field that the result does not have
  void value.name
  console.log(value.id, replayed)
  await pool.end()
}
main()
`

const PLUGIN = `
import fastify from 'fastify'
import { idempotency, TransactionalPool } from 'fastify-idempotent-routes'
import pg from 'pg'

async function main() {
  const pool = new TransactionalPool({ connectionString: process.argv[2] })
  const app = fastify()
  await app.register(idempotency, { pool, scope: () => 'shop' })
  app.post('/', { config: { idempotent: { operation: 'pay' } } }, async () => (await pool.query('SELECT 7 AS id')).rows[0])
  // @ts-expect-error: no operation
  void (() => app.post('/', { config: { idempotent: {} } }, async () => ({})))
  const { body, headers } = await app.inject({ method: 'POST', url: '/', headers: { 'idempotency-key': 'key' } })
  console.log(body, 'idempotent-replayed' in headers, pool instanceof pg.Pool)
  await pool.end()
}
main()
`

t.test("once works without Fastify, and the plugin with the host's Fastify and pg", POSTGRES, async (t) => {
  const [cwd, databaseUrl] = await Promise.all([projectWith('fastify-idempotent-routes'), emptyDatabase()])
  t.notOk(existsSync(join(cwd, 'node_modules/fastify')), 'Fastify is not installed')
  t.strictSame(await outputsOf(cwd, ONCE, databaseUrl), { esm: '7 false', commonJs: '7 true' })

  await npm(cwd, 'install', 'fastify@5')
  t.strictSame(await outputsOf(cwd, PLUGIN, databaseUrl), {
    esm: '{"id":7} false true',
    commonJs: '{"id":7} true true',
  })
})
