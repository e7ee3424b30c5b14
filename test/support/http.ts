import { Agent, request } from 'node:http'

const agent = new Agent({ keepAlive: true })

/**
 * One request, with none of fetch's corrections. A body that is not a string or bytes goes as JSON,
 * and a header set to `undefined` is left out.
 */
export function send(url, { method = 'GET', headers = {}, body = undefined, ...options } = {}): Promise<any> {
  const isRaw = body === undefined || typeof body === 'string' || body instanceof Uint8Array
  const all = Object.entries({ 'content-type': body === undefined ? undefined : 'application/json', ...headers })
  const sent = Object.fromEntries(all.filter(([, value]) => value !== undefined))
  return new Promise((resolve, reject) => {
    request(url, { method, headers: sent, agent, ...options }, (response) => {
      let text = ''
      response.setEncoding('utf8').on('error', reject)
      response.on('data', (chunk) => (text += chunk))
      response.on('end', () =>
        resolve({
          status: response.statusCode,
          headers: response.headers,
          text,
          get body() {
            return JSON.parse(text)
          },
        }),
      )
    })
      .on('error', reject)
      .setTimeout(30_000, function () {
        this.destroy(new Error('No answer in 30 s'))
      })
      .end(isRaw ? body : JSON.stringify(body))
  })
}

export const post = (url, key, body?, headers = {}, options = {}) =>
  send(url, { method: 'POST', headers: { 'idempotency-key': key, ...headers }, body, ...options })

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)))

/** Does `count` jobs, `width` at a time. */
export async function inParallel(count, width, job) {
  let next = 0
  await times(width, async () => {
    while (next < count) await job(next++)
  })
}

/** How often each status occurs, such as `{ 200: 49, 201: 1 }`. */
export function tally(responses) {
  const counts = {}
  for (const { status } of responses) counts[status] = (counts[status] ?? 0) + 1
  return counts
}

/** A response's status and problem code, such as `422 validation-failed`. */
export const verdict = ({ status, body }) => `${status} ${body.code}`

export async function timed(promise) {
  const start = performance.now()
  return Object.assign(await promise, { seconds: (performance.now() - start) / 1000 })
}
