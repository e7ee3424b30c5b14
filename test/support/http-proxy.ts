import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { send } from './http.ts'

/**
 * An HTTP server in front of `target`. For each request, `handle` gets `forward`, which passes the
 * request on and returns the answer, and `answer`, which sends one.
 */
export async function startHttpProxy(t, target, handle) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request)
    const forward = (path = request.url) =>
      send(target + path, { method: request.method, headers: request.headers, body })
    const answer = ({ status, headers = {}, text = '' }) => response.writeHead(status, headers).end(text)
    await handle({ request, response, forward, answer })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${(server.address() as any).port}`
}
