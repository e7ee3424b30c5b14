import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { createClient } from '../../src/client/client.ts'
import { serviceFor, WIDGET } from '../support/api.ts'
import { startHttpProxy } from '../support/http-proxy.ts'
import { freePort, until } from '../support/programs.ts'

/** Reads the feed in the background until `stop`, which resolves once the loop has ended. */
function follow(client, query = {}, options = {}) {
  const reader = new AbortController()
  const seen = []
  const ended = (async () => {
    for await (const event of client.events(query, { interval: 20, ...options, signal: reader.signal }))
      seen.push(event)
  })()
  return {
    seen,
    ended,
    reach: (count) => Promise.race([ended, until(() => seen.length >= count, `${count} events`, 30_000)]),
    stop: () => (reader.abort(), ended),
  }
}

/** A client whose service gives this one answer to everything, and the paths that it asked for. */
async function answeredWith(t, status, body, headers = {}) {
  const asked = []
  const baseUrl = await startHttpProxy(t, '', ({ request, answer }) => {
    asked.push(request.url)
    answer({ status, headers, text: JSON.stringify(body) })
  })
  return { client: createClient({ baseUrl }), asked }
}

t.test('it gives each change once, across pages and an outage that outlasts its attempts', async (t) => {
  const first = await serviceFor(t, { PORT: await freePort() })
  const orders = createClient({ baseUrl: first.url })
  const impatient = createClient({ baseUrl: first.url, attempts: 2, backoff: 5 })
  const ids = []
  for (let index = 0; index < 3; index++) ids.push((await orders.create(WIDGET)).order.id)

  const failures = []
  const reader = follow(impatient, { limit: 2 }, { onRetry: ({ code }) => failures.push(code) })
  await reader.reach(3)
  await first.stop('SIGKILL')
  await Promise.race([reader.ended, until(() => failures.length > 3, 'several failures')])
  await serviceFor(t, first.env)
  await orders.complete(ids[0])
  await orders.cancel(ids[1])
  await orders.redact(ids[1])
  await reader.reach(6)
  await reader.stop()

  t.strictSame(
    reader.seen.map(({ type, order }) => `${type} ${order.id}`),
    [
      ...ids.map((id) => `order.created ${id}`),
      `order.completed ${ids[0]}`,
      `order.cancelled ${ids[1]}`,
      `order.redacted ${ids[1]}`,
    ],
  )
  t.strictSame(new Set(failures), new Set(['network-error']))

  const resumed = follow(orders, { cursor: reader.seen[3].id })
  await resumed.reach(2)
  await resumed.stop()
  // The first reader may have read the cancelled order before its text was erased, so only the ids must be equal.
  const idsOf = (events) => events.map(({ id }) => id)
  t.strictSame(idsOf(resumed.seen), idsOf(reader.seen.slice(4)), "an event's id resumes just after it")

  await t.rejects(follow(orders, { cursor: 'nonsense' }).ended, { code: 'validation-failed' }, 'a refusal ends it')
})

t.test('it pauses at the end of the feed, at a page that is held back, and as Retry-After asks', async (t) => {
  const answers = [
    [200, { data: [{ id: 'a' }], next_cursor: 'a', has_more: false }],
    [200, { data: [], next_cursor: 'a', has_more: true }],
    [503, { code: 'unavailable', detail: 'Scripted.' }, { 'retry-after': '3600' }],
  ]
  for (const [status, body, headers] of answers) {
    const { client, asked } = await answeredWith(t, status, body, headers)
    const reader = follow(client, {}, { interval: 3_600_000 })
    await until(() => asked.length, 'a request')
    t.equal(await Promise.race([reader.ended, sleep(300, 'still following')]), 'still following')
    await reader.stop()
    t.equal(asked.length, 1)
  }
})

t.test('it gives no event after its signal has aborted', async (t) => {
  const { client } = await answeredWith(t, 200, { data: [{ id: 'a' }, { id: 'b' }], next_cursor: 'b', has_more: true })
  const reader = new AbortController()
  const seen = []
  for await (const { id } of client.events({}, { signal: reader.signal })) {
    seen.push(id)
    reader.abort()
  }
  t.strictSame(seen, ['a'])
})
