import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import t from 'tap'
import { ordersApi, WIDGET } from '../support/api.ts'
import { anyDatabase } from '../support/database.ts'
import { send, times } from '../support/http.ts'
import { scratchFolder } from '../support/programs.ts'
import { CLI, ROOT, startServer } from '../support/service.ts'

/** The manual's own script, in a folder from which it finds its packages. */
function saveRecipe() {
  const folder = scratchFolder()
  symlinkSync(`${ROOT}node_modules`, join(folder, 'node_modules'))
  const [, script] = /```js\n(.*?)```/s.exec(readFileSync(`${ROOT}docs/tracing.md`, 'utf8'))
  writeFileSync(join(folder, 'preload.mjs'), script)
  return join(folder, 'preload.mjs')
}

async function startCollector(t) {
  const exports = []
  const server = createServer(async (request, response) => {
    exports.push(await json(request))
    response.end('{}')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close())
  return { exports, url: `http://127.0.0.1:${(server.address() as any).port}` }
}

const summaryOf = ({ name, parentSpanId, attributes }) => {
  const text = (name) => attributes.find(({ key }) => key === name)?.value.stringValue
  return { name, parentSpanId, route: text('http.route'), requestId: text('request_id') }
}

t.test("the manual's recipe gives each request its own span, with no order's text", async (t) => {
  const collector = await startCollector(t)
  const service = await startServer(['--import', saveRecipe(), CLI], {
    ...(await anyDatabase()),
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  })
  t.teardown(() => service.stop('SIGKILL'))
  const api = ordersApi(service.url)

  // At once, so that they share statements.
  const creates = await times(50, async (index) => {
    const [traceId, parentSpanId] = [16, 8].map((length) => randomBytes(length).toString('hex'))
    const traceparent = `00-${traceId}-${parentSpanId}-01`
    const { headers } = await api.create(`jane ${index}`, { ...WIDGET, item: 'jane' }, { traceparent })
    return { traceId, parentSpanId, requestId: headers['x-request-id'] }
  })
  await api.create('bad', '{"item": jane}')
  await api.list({ reference: 'jane' })
  await api.close('cancel', 1, 'jane')
  await send(`${service.url}/readyz`)
  t.equal(await service.stop('SIGTERM'), 0)

  const scopes = collector.exports.flatMap(({ resourceSpans }) => resourceSpans).flatMap(({ scopeSpans }) => scopeSpans)
  const spans = scopes.flatMap((scope) => scope.spans)
  t.strictSame(
    creates.map(({ traceId }) => spans.filter((span) => span.traceId === traceId).map(summaryOf)),
    creates.map(({ parentSpanId, requestId }) => [{ name: 'POST /orders', parentSpanId, route: '/orders', requestId }]),
  )
  t.strictSame(
    spans.slice(creates.length).map(({ name }) => name),
    ['POST /orders', 'GET /orders', 'POST /orders/:id/cancel'],
  )
  t.notOk(JSON.stringify(collector.exports).includes('jane'), "no span holds an order's text")
})
