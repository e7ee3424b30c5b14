import type { FastifyInstance } from 'fastify'
import type { Pool } from 'pg'
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client'
import type { OrderMetrics } from '../orders/context.ts'
import type { LogOutput } from './log.ts'

const PREFIX = 'idempotent_orders_'
const OUTCOMES = ['created', 'replayed', 'mismatch', 'conflict']
const ALERTING_STATUSES = [500, 503]

/** Serves `/metrics`. Labels come from the code, never from a request, so they stay few and private. */
export function serveMetrics(app: FastifyInstance, pool: Pool, logOutput: LogOutput): OrderMetrics {
  const register = new Registry()
  const registers = [register]
  collectDefaultMetrics({ register })

  const requests = new Histogram({
    name: `${PREFIX}request_duration_seconds`,
    help: 'Time to answer a request. The _count series counts requests.',
    labelNames: ['method', 'route', 'status'],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 10],
    registers,
  })
  const outcomes = new Counter({
    name: `${PREFIX}outcomes_total`,
    help: 'Keyed requests by outcome: created, replayed, mismatch or conflict.',
    labelNames: ['operation', 'outcome'],
    registers,
  })
  const batches = new Histogram({
    name: `${PREFIX}batch_size`,
    help: 'Create requests that shared one statement.',
    buckets: [1, 2, 4, 8, 16, 32, 64, 128, 256],
    registers,
  })
  const heldPages = new Counter({
    name: `${PREFIX}held_event_pages_total`,
    help: 'Pages of events that came back empty because a write had stayed open for a second.',
    registers,
  })
  const droppedLines: Counter = new Counter({
    name: `${PREFIX}dropped_log_lines_total`,
    help: 'Log lines that standard output could not take.',
    registers,
    collect() {
      droppedLines.reset()
      droppedLines.inc(logOutput.droppedLines)
    },
  })
  const watch: OrderMetrics['watch'] = (name, help, read) => {
    const gauge: Gauge = new Gauge({ name: PREFIX + name, help, registers, collect: () => gauge.set(read()) })
  }
  watch('pool_connections', 'Open database connections.', () => pool.totalCount)
  watch('pool_idle_connections', 'Open database connections that are not in use.', () => pool.idleCount)
  watch('pool_waiting', 'Requests that wait for a database connection.', () => pool.waitingCount)

  // Prometheus sees no increase in a series whose first sample is 1, so those that alerts watch start at 0.
  app.addHook('onRoute', ({ method, url: route, schema }) => {
    const operation = schema?.operationId
    if (!operation || (method !== 'GET' && method !== 'POST')) return
    for (const status of ALERTING_STATUSES) requests.zero({ method, route, status })
    if (method === 'POST') for (const outcome of OUTCOMES) outcomes.inc({ operation, outcome }, 0)
  })
  app.addHook('onResponse', (request, reply, done) => {
    const route = request.routeOptions.url ?? 'unmatched'
    requests.observe({ method: request.method, route, status: reply.statusCode }, reply.elapsedTime / 1000)
    done()
  })
  app.get('/metrics', { schema: { hide: true } }, async (_request, reply) => {
    reply.type(register.contentType)
    return register.metrics()
  })

  return {
    countOutcome: (outcome, operation) => outcomes.inc({ operation, outcome }),
    countHeldFeed: () => heldPages.inc(),
    observeBatch: (size) => batches.observe(size),
    watch,
  }
}
