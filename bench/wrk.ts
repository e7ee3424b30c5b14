import { randomInt, randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { inParallel, send } from '../test/support/http.ts'
import { run, scratchFolder } from '../test/support/programs.ts'
import { ROOT } from '../test/support/service.ts'
import { options } from './options.ts'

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
  /** More columns for the table, by their headings. */
  extras?: Record<string, number>
}

interface Result {
  answers: number
  seconds: number
  p99: number
  socketErrors: number
  statuses: Record<string, number>
}

const folder = scratchFolder()

export function raw({ path, headers, body }: Request): string {
  const text = body ? JSON.stringify(body) : ''
  const bodyHeaders = body && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) }
  const lines = Object.entries({ host: '127.0.0.1', ...headers, ...bodyHeaders }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  )
  return `${body ? 'POST' : 'GET'} ${path} HTTP/1.1\r\n${lines.join('')}\r\n${text}`
}

/** Writes requests to a file for wrk, and returns its path. */
export function scriptOf(requests: Request[]): string {
  const file = join(folder, randomUUID())
  writeFileSync(file, requests.map(raw).join('\0'))
  return file
}

async function runWrk(
  lua: string,
  url: string,
  connections: number,
  seconds: number,
  args: string[],
): Promise<unknown> {
  const flags = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout=10s', `-s${ROOT}bench/${lua}.lua`]
  const output = await run('wrk', [...flags, url, '--', ...args])
  return JSON.parse(output.split('RESULT ')[1] ?? '')
}

/** Sends a script's requests round and round, whatever the answers. */
export const flood = (url: string, script: string, connections: number, seconds: number): Promise<Result> =>
  runWrk('load', url, connections, seconds, [script, String(randomInt(2 ** 31))]) as Promise<Result>

/** Has each tenant follow its events, with one request a second. `@TENANT` is its number, and `@CURSOR` its cursor. */
export async function poll(
  url: string,
  { path, headers }: Request,
  tenants: number,
  seconds: number,
): Promise<{ polls: number; events: number }> {
  const template = raw({ path, headers: { ...headers, 'x-request-id': '@TENANT' } })
  return (await runWrk('poll', url, tenants, seconds, [template, String(tenants)])) as { polls: number; events: number }
}

/** Like `flood`, but throws on a socket error or another status than `expected`. */
export async function wrk(
  url: string,
  script: string,
  expected: number,
  connections: number,
  seconds: number = options.seconds,
): Promise<Load> {
  const result = await flood(url, script, connections, seconds)
  if (result.statuses[expected] !== result.answers || result.socketErrors > 0) {
    throw new Error(`Expected only ${expected}: ${JSON.stringify(result)}`)
  }
  return { answers: result.answers, rate: result.answers / result.seconds, p99: result.p99 }
}

/** Sends one request, and returns the body of its answer, which must be a 2xx. */
export async function call<Body>(url: string, { path, headers, body }: Request): Promise<Body> {
  const key = headers['idempotency-key']?.replace('@KEY', randomUUID())
  const method = body ? 'POST' : 'GET'
  const answer = await send(url + path, { method, headers: { ...headers, 'idempotency-key': key }, body })
  if (answer.status >= 300) throw new Error(`${method} ${path} got ${answer.status}: ${answer.text}`)
  return answer.body as Body
}

/** Sends each request once, to set the scene. */
export const sendEach = (url: string, requests: Request[]): Promise<void> =>
  inParallel(requests.length, 16, (index: number) => call(url, requests[index] as Request))
