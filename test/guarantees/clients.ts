import { setTimeout as sleep } from 'node:timers/promises'
import { bearer } from '../support/gateway.js'
import { post, send, times } from '../support/http.js'
import { seededRandom } from '../support/random.js'
import { asTenant } from '../support/service.js'
import { TENANTS } from './world.js'

const CLIENTS = 48
const GRACE_MS = 30_000

export const isUnknown = ({ status, text }) =>
  status === 0 || status === 503 || (status === 409 && text.includes('"conflict"'))

/** Clients that create, repeat, close and read orders until told to stop, and record every attempt. */
export function startClients(world, seed) {
  const history = []
  const created = []
  /** A fault puts a key here to have it used next. */
  const wanted = []
  let nextKey = 0
  let giveUpAt = Infinity

  async function client(index) {
    const random = seededRandom(`${seed} client ${index}`)

    /** Sends one request until its outcome is known, by any route, and sometimes without waiting for it. */
    async function insist(tenant, path, key?, body?) {
      for (;;) {
        const server = random.pick([world.gateway, ...world.replicas])
        const headers = server === world.gateway ? bearer(tenant) : asTenant(tenant)
        const options = random.chance(0.01) ? { signal: AbortSignal.timeout(5) } : {}
        const answer = key
          ? post(server.url + path, key, body, headers, options)
          : send(server.url + path, { headers, ...options })
        const { status, text } = await answer.catch(() => ({ status: 0, text: '' }))
        const attempt = { tenant, path, key, status, text }
        history.push(attempt)
        if (!isUnknown(attempt) || Date.now() > giveUpAt) return attempt
        await sleep(20 + random.below(100))
      }
    }
    const create = ({ tenant, key }) =>
      insist(tenant, '/orders', key, { item: `${tenant} ${key}`, quantity: 1 + random.below(9), price: 0.1 })

    while (giveUpAt === Infinity) {
      // Every tenant uses the same keys.
      const order = wanted.pop() ?? {
        tenant: TENANTS[nextKey % TENANTS.length],
        key: `key ${Math.floor(nextKey++ / TENANTS.length)}`,
      }
      const [{ status, text }] = await times(random.chance(0.3) ? 2 : 1, () => create(order))
      if (status !== 200 && status !== 201) continue
      created.push(order)
      const path = `/orders/${JSON.parse(text).id}`

      if (random.chance(0.2))
        await create(
          random.chance(0.5) ? random.pick(created) : created.at(-1 - random.below(Math.min(created.length, 2000))),
        )
      if (random.chance(0.05)) await insist(random.pick(TENANTS), path)
      if (random.chance(0.15)) {
        const closings = [
          [order.tenant, 'complete'],
          [order.tenant, 'cancel'],
          [random.pick(TENANTS), 'cancel'],
        ]
        await times(3, () => {
          const [tenant, verb] = random.pick(closings)
          return insist(tenant, `${path}/${verb}`, order.key)
        })
      }
    }
  }

  const running = times(CLIENTS, client)
  return {
    history,
    wanted,
    stop() {
      giveUpAt = Date.now() + GRACE_MS
      return running
    },
  }
}
