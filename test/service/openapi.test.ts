import { mkdirSync, writeFileSync } from 'node:fs'
import { generateSource } from 'oazapfts'
import t from 'tap'
import { document, serviceFor, WIDGET } from '../support/api.ts'
import { send } from '../support/http.ts'
import { run } from '../support/programs.ts'
import { ROOT } from '../support/service.ts'

const api = await serviceFor(t)

t.test('the served document is the committed one, and shows only the public side', async (t) => {
  const { body, text } = await send(`${api.url}/openapi.json`)
  t.strictSame(body, document)
  t.strictSame([body.openapi, body.components.securitySchemes.bearer.scheme], ['3.1.0', 'bearer'])
  t.notMatch(text, /x-tenant-id|x-gateway-secret/i)
  const operations = Object.values(body.paths).flatMap((path) =>
    Object.values(path).map(({ operationId }) => operationId),
  )
  t.strictSame(operations.sort(), [
    'cancelOrder',
    'completeOrder',
    'createOrder',
    'getOrder',
    'listEvents',
    'listOrders',
    'redactOrder',
  ])
})

t.test('a generated client gets one type for 201 and 200, and survives new values', async (t) => {
  const { responses, parameters } = document.paths['/orders'].post
  for (const status of [200, 201])
    t.strictSame(responses[status].content['application/json'].schema, { $ref: '#/components/schemas/Order' })
  const { Order, Problem } = document.components.schemas
  t.notMatch(JSON.stringify([Order, Problem]), /"enum"|"additionalProperties":false/)
  t.notMatch(JSON.stringify(parameters), /example|default/, 'and is offered no fixed key')
})

t.test('a client from an unrelated generator type-checks, creates and replays', async (t) => {
  // Inside the checkout, so that the client finds its runtime.
  const folder = `${ROOT}.tap/oazapfts`
  mkdirSync(folder, { recursive: true })
  writeFileSync(`${folder}/api.ts`, await generateSource(`${ROOT}openapi/openapi.json`))
  writeFileSync(
    `${folder}/main.ts`,
    `import { createOrder, type Order } from './api.js'
     for (let sent = 0; sent < 2; sent++) {
       const answer = await createOrder('generated', ${JSON.stringify(WIDGET)}, {}, { baseUrl: '${api.url}' })
       const order: Order | undefined = answer.status === 201 || answer.status === 200 ? answer.data : undefined
       console.log(answer.status, order?.id, order?.total_price)
     }`,
  )
  const flags = ['--ignoreConfig', '--strict', '--skipLibCheck', '--module', 'nodenext']
  await run(`${ROOT}node_modules/.bin/tsc`, [...flags, `${folder}/main.ts`])
  t.equal(await run(process.execPath, [`${folder}/main.js`]), '201 1 0.3\n200 1 0.3\n')
})

t.test('BASE_PATH is in every address that the service gives out', async (t) => {
  const shop = await serviceFor(t, { BASE_PATH: '/shop/v1/' })
  t.equal((await shop.create('key')).headers.location, '/shop/v1/orders/1')
  t.hasStrict(await send(shop.url), { status: 302, headers: { location: '/shop/v1/docs' } })
  t.strictSame((await send(`${shop.url}/openapi.json`)).body, { ...document, servers: [{ url: '/shop/v1' }] })
})
