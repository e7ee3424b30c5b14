import type { Failure, Problem } from './error.ts'
import type { Answer, Transport } from './transport.ts'

export interface Exchange<Body> {
  url: string
  init: RequestInit
  /** Tells the service's answer from a stranger's page that came with a 2xx. */
  isAnswer: (body: Partial<Body>) => boolean
  signal: AbortSignal | undefined
}

export interface Success<Body> {
  body: Body
  response: Answer
}

export const aborted = (signal: AbortSignal): Failure => ({
  code: 'aborted',
  message: 'The call was aborted.',
  cause: signal.reason,
})

/** Sends the request once. It never throws: whatever goes wrong is a `Failure`. */
export async function attempt<Body>(
  send: Transport,
  { url, init, isAnswer, signal }: Exchange<Body>,
  timeoutMs: number,
): Promise<Success<Body> | Failure> {
  const controller = new AbortController()
  const stop = (): void => controller.abort()
  const timer = setTimeout(stop, timeoutMs)
  signal?.addEventListener('abort', stop)
  try {
    // A followed redirect would turn a POST into a GET, and 'error' would hide where it points.
    const response = await send(url, { ...init, redirect: 'manual', signal: controller.signal })
    const body = parseObject(await response.text())
    if (response.ok && isAnswer(body)) return { body: body as Body, response }
    if (!response.ok && isProblem(body)) return { code: body.code, message: body.detail, response, problem: body }
    const location = response.headers.get('location')
    const message = `The ${response.status} answer is not the service's.${location ? ` It points to ${location}.` : ''}`
    return { code: 'unexpected-response', message, response }
  } catch (cause) {
    if (signal?.aborted) return aborted(signal)
    if (controller.signal.aborted) return { code: 'timeout', message: `No answer came in ${timeoutMs} ms.`, cause }
    return { code: 'network-error', message: `The request to ${url} failed.`, cause }
  } finally {
    clearTimeout(timer)
    signal?.removeEventListener('abort', stop)
  }
}

function parseObject(text: string): object {
  try {
    return Object(JSON.parse(text)) as object
  } catch {
    return {}
  }
}

const isProblem = (body: Partial<Problem>): body is Problem =>
  typeof body.code === 'string' && typeof body.detail === 'string'
