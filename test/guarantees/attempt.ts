import { bearer } from '../support/gateway.ts'
import { post, send } from '../support/http.ts'
import { asTenant } from '../support/service.ts'

/** How long after the last fault everyone must have had an answer. */
export const GRACE_MS = 60_000

export const isSuccess = ({ status }) => status === 200 || status === 201

export const isUnknown = ({ status, text }) =>
  status === 0 || status === 503 || (status === 409 && text.includes('"conflict"'))

/** Sends a request once, by any route, and sometimes without waiting for it. Status 0 means that no answer came. */
export async function attempt(world, random, { tenant, path, key = undefined, body = undefined }) {
  const server = random.pick([world.gateway, ...world.replicas])
  const headers = server === world.gateway ? bearer(tenant) : asTenant(tenant)
  const options = random.chance(0.01) ? { signal: AbortSignal.timeout(5) } : {}
  const url = server.url + path
  const answer = key ? post(url, key, body, headers, options) : send(url, { headers, ...options })
  const { status, text } = await answer.catch(() => ({ status: 0, text: '' }))
  return { status, text }
}
