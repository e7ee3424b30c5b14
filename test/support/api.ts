import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { Ajv2020 } from 'ajv/dist/2020.js'
import addFormats from 'ajv-formats'
import { anyDatabase } from './database.ts'
import { post, send } from './http.ts'
import { ROOT, startService } from './service.ts'

export const WIDGET = { item: 'Widget', quantity: 3, price: 0.1 }

export const CART = {
  lines: [
    { item: 'Lantern', sku: '71053', quantity: 6, price: 3.39 },
    { item: 'Postage', quantity: 1, price: 18 },
  ],
  currency: 'GBP',
  reference: 'invoice 536365',
  customer: 'customer 17850',
  metadata: { payment: 'pi_1', channel: 'storefront' },
}

/** A cart of `length` different lines, each of about `bytes`. */
export const cartOf = (length, bytes = 60) => ({
  lines: Array.from({ length }, (_, index) => ({ item: `${index}`.padEnd(bytes - 40, '.'), quantity: 1, price: 0.1 })),
})

export const document = JSON.parse(readFileSync(`${ROOT}openapi/openapi.json`, 'utf8'))
const ajv = addFormats(new Ajv2020({ strict: false })).addSchema(document, 'api')
const API_HEADERS = ['location', 'retry-after', 'x-request-id', 'idempotent-replayed', 'idempotent-mismatch']

/** Throws unless the committed OpenAPI document describes this response: its status, headers and body. */
function checkDocumented(path, method, response) {
  const described = document.paths[path][method].responses[response.status]
  assert(described, `${response.status} is not documented for ${method} ${path}`)
  const documented = Object.keys(described.headers).map((name) => name.toLowerCase())
  for (const name of API_HEADERS)
    assert(!response.headers[name] || documented.includes(name), `${name} is not documented`)
  const { $ref } = described.content[response.headers['content-type'].split(';')[0]].schema
  assert(ajv.validate(`api${$ref}`, response.body), ajv.errorsText())
  return response
}

/** Calls the order routes, and checks every answer against the OpenAPI document. */
export function ordersApi(url, always = {}) {
  return {
    create: async (key, body: unknown = WIDGET, headers = {}) =>
      checkDocumented('/orders', 'post', await post(`${url}/orders`, key, body, { ...always, ...headers })),
    close: async (verb, id, key, body?, headers = {}) =>
      checkDocumented(
        `/orders/{id}/${verb}`,
        'post',
        await post(`${url}/orders/${id}/${verb}`, key, body, { ...always, ...headers }),
      ),
    get: async (id) => checkDocumented('/orders/{id}', 'get', await send(`${url}/orders/${id}`, { headers: always })),
    events: async (query = {}) =>
      checkDocumented('/events', 'get', await send(`${url}/events?${new URLSearchParams(query)}`, { headers: always })),
    list: async (query = {}) =>
      checkDocumented('/orders', 'get', await send(`${url}/orders?${new URLSearchParams(query)}`, { headers: always })),
  }
}

/** Follows `next_cursor` to the end of a list or of the feed, and returns the pages. */
export async function allPages(read, query = {}) {
  const pages = [(await read(query)).body]
  while (pages.at(-1).has_more ?? pages.at(-1).next_cursor) {
    pages.push((await read({ ...query, cursor: pages.at(-1).next_cursor })).body)
  }
  return pages
}

export const allData = async (read, query = {}) => (await allPages(read, query)).flatMap(({ data }) => data)

export const faultsOf = ({ body }) => body.errors.map(({ field, code }) => `${field} ${code}`)

/** What a response says became of its key. */
export const outcomeOf = ({ status, headers }) =>
  `${status} ${headers['idempotent-mismatch'] ? 'mismatch' : headers['idempotent-replayed'] ? 'replay' : 'first'}`

/** A real service process that ends with the test. Unless `env` names a database, it gets a new one. */
export async function serviceFor(t, env = {}) {
  const settings = 'DATABASE_URL' in env || 'DATA_DIR' in env ? env : { ...(await anyDatabase()), ...env }
  const service = await startService(settings)
  t.teardown(() => service.stop('SIGKILL'))
  return Object.assign(service, ordersApi(service.url), { env: settings })
}
