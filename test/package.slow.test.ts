import { cpSync, readdirSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import t from 'tap'
import { ordersApi } from './support/api.ts'
import { npm } from './support/npm.ts'
import { needs, run, scratchFolder } from './support/programs.ts'
import { ROOT, startServer } from './support/service.ts'

const consumerOf = (typebox) => `
import { Type } from '${typebox}'
import fastify from 'fastify'
import { createClient, type Order } from 'idempotent-orders/client'
import idempotency, { migration, prune } from 'idempotent-orders/plugin'
import { once } from 'idempotent-orders/once'
import pg from 'pg'

const app = fastify()
await app.register(idempotency, { pool: new pg.Pool(), scope: (request) => request.ip })
const schema = { body: Type.Object({ amount: Type.Integer() }), response: { 201: Type.Object({ id: Type.Integer() }) } }
app.post('/', app.idempotent({ operation: 'a', schema, handler: async ({ body }) => ({ status: 201, body: { id: body.amount } }) }))
// @ts-expect-error: a field that the body does not have
app.idempotent({ operation: 'b', schema, handler: async ({ body }) => ({ status: 201, body: { id: body.cost } }) })
// @ts-expect-error: a body field used as the wrong type
app.idempotent({ operation: 'c', schema, handler: async ({ body }) => ({ status: 201, body: { id: body.amount.length } }) })
// @ts-expect-error: a response of the wrong type
app.idempotent({ operation: 'd', schema, handler: async () => ({ status: 201, body: { id: 'one' } }) })
// @ts-expect-error: a status that the schema does not have
app.idempotent({ operation: 'e', schema, handler: async () => ({ status: 202, body: { id: 1 } }) })

const Tagged = Type.Object({ tags: Type.Array(Type.Union([Type.Literal('paid'), Type.Literal('open')])) })
const byMediaType = {
  body: { content: { 'application/json': { schema: Tagged } } },
  response: { 402: { content: { 'application/problem+json': { schema: Tagged } } } },
}
app.idempotent({ operation: 'f', schema: byMediaType, handler: async ({ body }) => ({ status: 402, body: { tags: ['paid', ...body.tags] } }) })
// @ts-expect-error: a value that the schema does not list
app.idempotent({ operation: 'g', schema: byMediaType, handler: async () => ({ status: 402, body: { tags: ['lost'] } }) })

const orders = createClient({ baseUrl: process.argv[2] })
// @ts-expect-error: no price
void (() => orders.create({ item: 'Widget', quantity: 1 }))
const order: Order = await orders.get(1)
console.log(order.item, migration.includes('CREATE TABLE'), typeof prune, typeof once)
`

/** A git repository of the working tree, so that nothing is built inside the checkout. */
async function snapshot() {
  const folder = join(scratchFolder(), 'source')
  const left = ['.git', '.tap', 'node_modules', 'dist', 'data', 'secrets']
  cpSync(ROOT, folder, { recursive: true, filter: (path) => !left.includes(basename(path)) })
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false']
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'Snapshot']])
    await run('git', args, { cwd: folder })
  return folder
}

const sources = {
  async "npm pack's tarball"() {
    const [source, folder] = [await snapshot(), scratchFolder()]
    await run('ln', ['-s', `${ROOT}node_modules`, join(source, 'node_modules')])
    await npm(source, 'pack', '--pack-destination', folder)
    return join(folder, readdirSync(folder)[0])
  },
  'a git URL': async () => `git+file://${await snapshot()}`,
}

for (const [name, makeSource] of Object.entries(sources)) {
  t.test(`installed from ${name}, the bin serves and the exports work`, needs('npm', 'git'), async (t) => {
    const cwd = scratchFolder()
    writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }')
    await npm(cwd, 'install', await makeSource(), 'typebox', '@sinclair/typebox')

    const service = await startServer(['node_modules/.bin/idempotent-orders'], {}, { cwd })
    t.teardown(() => service.stop('SIGKILL'))
    t.equal((await ordersApi(service.url).create('key')).status, 201)

    for (const typebox of ['typebox', '@sinclair/typebox']) {
      writeFileSync(join(cwd, 'consumer.ts'), consumerOf(typebox))
      await run(`${ROOT}node_modules/.bin/tsc`, ['--strict', '--module', 'nodenext', 'consumer.ts'], { cwd })
      t.equal(
        await run(process.execPath, ['consumer.js', service.url], { cwd }),
        'Widget true function function\n',
        typebox,
      )
    }
  })
}
