import { execFileSync } from 'node:child_process'
import { closeSync, constants, existsSync, openSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { ordersApi, serviceFor, WIDGET } from '../support/api.ts'
import { anyDatabase, POSTGRES } from '../support/database.ts'
import { inParallel, send } from '../support/http.ts'
import { freePort, isListening, launch, scratchFolder, until } from '../support/programs.ts'
import { asTenant, CLI, SECRET } from '../support/service.ts'
import { sql } from '../support/sql.ts'
import { logOf, metric } from './observe.ts'

const named = (id) => ({ 'x-request-id': id })
const linesOf = (service, id) => logOf(service).filter((line) => line.request_id === id)

async function logged(service) {
  await send(`${service.url}/nowhere`, { headers: named('last') })
  await until(() => linesOf(service, 'last').length, 'the last line')
}

t.test('info logs a refusal but not a success, and debug logs both', async (t) => {
  for (const [LOG_LEVEL, successLines] of Object.entries({ info: 0, debug: 1 })) {
    const api = await serviceFor(t, { LOG_LEVEL })
    await api.create('warm-up')
    await api.create('logged', WIDGET, named('success'))
    await api.create('refused', { ...WIDGET, 'a\nb': 1 }, named('refusal'))
    await logged(api)
    t.hasStrict(linesOf(api, 'refusal')[0], { status: 422, code: 'validation-failed' })
    const lines = linesOf(api, 'success')
    // A request that takes a second is logged at either level, and on a busy machine any request can.
    t.equal(lines.length, lines[0]?.duration_ms >= 1000 ? 1 : successLines)
  }
})

t.test("each line names its tenant, and none holds a query string or an order's text", POSTGRES, async (t) => {
  const service = await serviceFor(t, { GATEWAY_SECRET: SECRET, LOG_LEVEL: 'trace' })
  const api = ordersApi(service.url, { ...asTenant('acme'), ...named('of acme') })
  const get = (path, headers) => send(service.url + path, { headers })
  await api.create('first', { ...WIDGET, item: 'jane' })
  await api.create('first', { ...WIDGET, item: 'jane again' })
  await api.create('unparsed', '{"item": jane}')
  await api.create('invalid', { ...WIDGET, jane: 1 })
  for (const query of [{ reference: 'jane' }, { reference: 'jane', limit: 0 }, { jane: '' }]) await api.list(query)
  for (const path of ['/nowhere', '/orders/%ff', '/orders', '/docs/static/none.js']) await get(`${path}?jane`, {})

  // Postgres quotes the row in the detail of the first error, and the value in the message of the second.
  for (const rule of ['false', 'reference::int > 0']) {
    const table = 'ALTER TABLE orders DROP CONSTRAINT IF EXISTS rule'
    await sql(service.env.DATABASE_URL, `${table}, ADD CONSTRAINT rule CHECK (${rule}) NOT VALID`)
    t.equal((await api.create('fails', { ...WIDGET, item: 'jane', reference: 'jane' })).status, 500)
  }
  await logged(service)

  t.notMatch(service.output, 'jane')
  const lines = linesOf(service, 'of acme')
  t.strictSame([...new Set(lines.map(({ tenant }) => tenant))], ['acme'])
  t.strictSame([...new Set(lines.map(({ status }) => status))].sort(), [200, 201, 400, 422, 500, undefined])
  t.match(
    lines.filter(({ err }) => err).map(({ err }) => err),
    [
      { code: '23514', constraint: 'rule', stack: /\n +at / },
      { code: '22P02', message: 'invalid input syntax for type integer: "…"' },
    ],
  )
  t.equal(linesOf(service, 'last')[0].tenant, undefined)
})

function unreadPipe() {
  const path = join(scratchFolder(), 'pipe')
  execFileSync('mkfifo', [path])
  return openSync(path, constants.O_RDWR)
}

for (const [name, open] of Object.entries({
  'a full disk': () => openSync('/dev/full', 'w'),
  'an unread pipe': unreadPipe,
})) {
  const options = { skip: !existsSync('/dev/full') && 'needs Linux' }
  t.test(`with ${name} as its output, it serves, counts what it drops, and stops on time`, options, async (t) => {
    const [output, PORT] = [open(), await freePort()]
    const env = { ...(await anyDatabase()), PORT }
    const program = launch(process.execPath, [CLI], { env, stdio: ['ignore', output, output] })
    t.teardown(() => program.stop('SIGKILL').then(() => closeSync(output)))
    await program.ready(() => isListening(PORT))
    const url = `http://127.0.0.1:${PORT}`

    await inParallel(1000, 8, () => send(`${url}/${'long'.repeat(3000)}`))
    t.equal((await ordersApi(url).create('key')).status, 201)
    const dropped = await metric({ url }, 'dropped_log_lines_total')
    t.ok(dropped > 500 && dropped < 1010, `${dropped} lines were dropped`)
    const start = performance.now()
    t.equal(await program.stop('SIGTERM'), 0)
    t.ok(performance.now() - start < 6000)
  })
}
