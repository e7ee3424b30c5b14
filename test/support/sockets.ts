import { once } from 'node:events'
import { connect } from 'node:net'
import { inParallel } from './http.ts'

/** The start of a request, as it goes over the wire. */
export function head(method, path, headers = {}) {
  const all = { host: 'localhost', ...headers }
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`)
  return `${method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`
}

export const createHead = (key, length, headers = {}) =>
  head('POST', '/orders', {
    'content-type': 'application/json',
    'idempotency-key': key,
    ...(length === 'chunked' ? { 'transfer-encoding': 'chunked' } : { 'content-length': length }),
    ...headers,
  })

/** Connections that close with the test, and read nothing until they are asked to. */
export async function openSockets(t, url, count) {
  const sockets = []
  t.teardown(() => sockets.forEach((socket) => socket.destroy()))
  await inParallel(count, 100, async () => {
    const socket = connect(Number(new URL(url).port), '127.0.0.1')
    sockets.push(socket.on('error', () => {}).pause())
    await once(socket, 'connect')
  })
  return sockets
}

/** Everything that arrives until the connection closes or is reset. */
export function readAll(socket): Promise<string> {
  let text = ''
  socket.on('data', (chunk) => (text += chunk)).resume()
  return new Promise((resolve) => socket.on('close', () => resolve(text)))
}

export const statusesIn = (text) => [...text.matchAll(/HTTP\/1\.1 (\d{3}) /g)].map(([, status]) => Number(status))
