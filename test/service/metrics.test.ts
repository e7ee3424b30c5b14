import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { send } from '../support/http.ts'
import { metric } from './observe.ts'

t.test('the series that alerts watch start at 0', async (t) => {
  const api = await serviceFor(t)
  const series = ['dropped_log_lines_total', 'open_requests', 'open_body_bytes', 'unsent_response_bytes']
  for (const operation of ['createOrder', 'completeOrder', 'cancelOrder', 'redactOrder']) {
    for (const outcome of ['created', 'replayed', 'mismatch', 'conflict']) {
      series.push(`outcomes_total{operation="${operation}",outcome="${outcome}"}`)
    }
  }
  for (const route of ['method="POST",route="/orders"', 'method="GET",route="/orders/:id"']) {
    for (const status of [500, 503]) series.push(`request_duration_seconds_count{${route},status="${status}"}`)
  }
  for (const name of series) t.equal(await metric(api, name), 0, name)
})

t.test('metrics count what happened, and hold nothing of a request', async (t) => {
  const api = await serviceFor(t)
  for (const body of [WIDGET, WIDGET, WIDGET, { ...WIDGET, quantity: 4 }]) await api.create('private-key', body)
  await api.close('cancel', 1, 'private-key')
  await api.get(987654)
  await send(`${api.url}/private-path`)

  const { text, headers } = await send(`${api.url}/metrics`)
  t.match(headers['content-type'], 'text/plain')
  const expected = [
    'request_duration_seconds_count{method="POST",route="/orders",status="201"} 1',
    'request_duration_seconds_count{method="POST",route="/orders",status="200"} 3',
    'request_duration_seconds_count{method="GET",route="/orders/:id",status="404"} 1',
    'outcomes_total{operation="createOrder",outcome="created"} 1',
    'outcomes_total{operation="createOrder",outcome="replayed"} 2',
    'outcomes_total{operation="createOrder",outcome="mismatch"} 1',
    'outcomes_total{operation="cancelOrder",outcome="created"} 1',
    'batch_size_sum 4',
    'queue_depth 0',
    'open_requests 0',
    'pool_connections 1',
    'pool_waiting 0',
  ]
  for (const line of expected) t.ok(text.includes(`\nidempotent_orders_${line}\n`), line)
  t.notMatch(text, /private-|orders\/987654|"default"/)
})
