import { aborted, attempt, type Exchange, type Success } from './attempt.ts'
import { OrdersError, type Failure } from './error.ts'
import type { Answer, Transport } from './transport.ts'

export interface RetryOptions {
  /** Default: the global `fetch`. On Node, `nodeHttp` is faster. */
  fetch?: Transport
  /** How often a call is sent at most, the first time included. Default: 8. */
  attempts?: number
  /** Milliseconds for one attempt. Default: 15000, which outlasts the service's own deadline. */
  timeout?: number
  /** The longest pause in milliseconds before the first retry. It doubles each time, up to 5 s. Default: 200. */
  backoff?: number
}

interface RetryPolicy extends Required<RetryOptions> {
  /** Neither `attempts` nor a distant `Retry-After` ends the call. */
  neverGivesUp?: boolean
  onRetry?: (error: OrdersError) => void
}

const LONGEST_BACKOFF_MS = 5000
const LONGEST_RETRY_AFTER_MS = 60_000

/** A NaN here would retry for ever, and an Infinity would time out at once. */
export function withDefaults({
  fetch: send,
  attempts = 8,
  timeout = 15_000,
  backoff = 200,
}: RetryOptions): RetryPolicy {
  if (!(attempts >= 1)) throw new TypeError('attempts must be 1 or more')
  if (!(timeout >= 1 && timeout < 2 ** 31)) throw new TypeError('timeout must be from 1 ms to 24 days')
  if (!(backoff >= 0)) throw new TypeError('backoff must be 0 or more')
  return { fetch: send ?? ((url, init) => fetch(url, init)), attempts, timeout, backoff }
}

/** A proxy stopped waiting, perhaps after it had passed the request on. */
const TIMED_OUT = [408, 499]
/** The request was turned away unread: too early in a TLS handshake, or by a rate limit. */
const TRY_AGAIN = [425, 429]

/** A redirect or a 4xx says that this attempt stored nothing, unless it is a timeout or a 409 that may be `conflict`. */
function leavesOutcomeUnknown({ code, response }: Failure): boolean {
  if (!response || response.status < 300 || response.status >= 500 || TIMED_OUT.includes(response.status)) return true
  return code === 'conflict' || (response.status === 409 && code === 'unexpected-response')
}

/** Repeats the same request, with the same key, until it has an answer that a repeat would not change. */
export async function sendWithRetries<Body>(
  exchange: Exchange<Body>,
  key: string | undefined,
  { fetch: send, attempts, timeout, backoff, neverGivesUp, onRetry }: RetryPolicy,
): Promise<Success<Body>> {
  const { signal } = exchange
  // Once true it stays true: a later refusal says nothing about an earlier attempt.
  let outcomeUnknown = false

  for (let tries = 1; ; tries++) {
    if (signal?.aborted) throw new OrdersError(aborted(signal), key, outcomeUnknown)
    const result = await attempt(send, exchange, timeout)
    if ('body' in result) return result

    const unknown = leavesOutcomeUnknown(result)
    outcomeUnknown ||= unknown && key !== undefined
    const retryAfter = retryAfterMs(result.response)
    const retryable = result.code !== 'aborted' && (unknown || TRY_AGAIN.includes(result.response?.status ?? 0))
    const givesUp = !neverGivesUp && (tries >= attempts || retryAfter > LONGEST_RETRY_AFTER_MS)
    const error = new OrdersError(result, key, outcomeUnknown)
    if (!retryable || givesUp) throw error
    onRetry?.(error)
    const jittered = Math.min(backoff * 2 ** (tries - 1), LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2)
    await pause(Math.min(retryAfter, LONGEST_RETRY_AFTER_MS) + jittered, signal)
  }
}

function retryAfterMs(response: Answer | undefined): number {
  const value = response?.headers.get('retry-after') ?? ''
  return Math.max(/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now(), 0) || 0
}

export function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', wake)
      resolve()
    }
    const timer = setTimeout(wake, signal?.aborted ? 0 : milliseconds)
    signal?.addEventListener('abort', wake)
  })
}
