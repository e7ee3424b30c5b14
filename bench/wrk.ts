import { randomInt } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { inParallel, send } from '../test/support/http.js'
import { run, scratchFolder } from '../test/support/programs.js'
import { ROOT } from '../test/support/service.js'

export interface Request {
  path: string
  /** A POST has an `idempotency-key`, in which `@KEY` stands for a new random one. */
  headers: Record<string, string>
  body?: object
}

export interface Load {
  answers: number
  rate: number
  /** Milliseconds. */
  p99: number
}

const requestFile = join(scratchFolder(), 'requests')

function raw({ path, headers, body }: Request): string {
  const text = body ? JSON.stringify(body) : ''
  const bodyHeaders = body && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) }
  const lines = Object.entries({ host: '127.0.0.1', ...headers, ...bodyHeaders }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  )
  return `${body ? 'POST' : 'GET'} ${path} HTTP/1.1\r\n${lines.join('')}\r\n${text}`
}

/** Sends `requests` round and round. Throws on a socket error, or any status that is not expected. */
export async function wrk(
  url: string,
  requests: Request[],
  expected: number,
  connections: number,
  seconds: number,
): Promise<Load> {
  writeFileSync(requestFile, requests.map(raw).join('\0'))
  const options = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout=10s', `-s${ROOT}bench/load.lua`]
  const output = await run('wrk', [...options, url, '--', requestFile, String(randomInt(2 ** 31))])
  const result = JSON.parse(output.split('RESULT ')[1] ?? '') as Load & {
    seconds: number
    socketErrors: number
    statuses: object
  }
  const unexpected = Object.keys(result.statuses).some((status) => Number(status) !== expected)
  if (unexpected || result.socketErrors > 0 || result.answers === 0) {
    throw new Error(`Expected only ${expected}: ${JSON.stringify(result)}`)
  }
  return { answers: result.answers, rate: result.answers / result.seconds, p99: result.p99 }
}

/** Sends each POST once, to set the scene. */
export function sendEach(url: string, requests: Request[]): Promise<void> {
  return inParallel(requests.length, 16, (index: number) =>
    send(url + requests[index]?.path, { method: 'POST', ...requests[index] }),
  )
}
