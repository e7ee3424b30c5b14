import { setTimeout as sleep } from 'node:timers/promises'
import { times } from '../support/http.ts'
import { seededRandom } from '../support/random.ts'
import { attempt, GRACE_MS, isSuccess, isUnknown } from './attempt.ts'
import { randomCart } from './carts.ts'
import { TENANTS } from './world.ts'

const CLIENTS = 48

/** Clients that create, repeat, read, close and redact orders until told to stop, and record every attempt. */
export function startClients(world, seed) {
  /** In the order of their answers. `sentAt` is how many had been answered when an attempt was sent. */
  const history = []
  const created = []
  /** A fault puts an order here to have it sent next. */
  const wanted = []
  let nextKey = 0
  let giveUpAt = Infinity

  function newOrder(random) {
    // Every tenant uses the same keys.
    const order = { tenant: TENANTS[nextKey % TENANTS.length], key: `key ${Math.floor(nextKey++ / TENANTS.length)}` }
    return { ...order, body: randomCart(random, order) }
  }

  async function client(index) {
    const random = seededRandom(`${seed} client ${index}`)

    /** Sends one request until its outcome is known. */
    async function insist(tenant, path, key?, body?) {
      for (;;) {
        const sentAt = history.length
        const answer = await attempt(world, random, { tenant, path, key, body })
        history.push({ tenant, path, key, body, sentAt, status: answer.status, text: answer.text })
        if (!isUnknown(answer) || Date.now() > giveUpAt) return answer
        await sleep(20 + random.below(100))
      }
    }

    /** One time in ten, the key is reused for another cart. */
    const create = (order) =>
      insist(order.tenant, '/orders', order.key, random.chance(0.1) ? randomCart(random, order) : order.body)

    const anEarlierOrder = () =>
      random.chance(0.5) ? random.pick(created) : created.at(-1 - random.below(Math.min(created.length, 2000)))

    /** Several closes race, one of them perhaps from a stranger. */
    function close({ tenant, key }, path) {
      const cancelAs = (sender) => insist(sender, `${path}/cancel`, key, { reason: `${sender} regrets ${key}` })
      const closes = [
        () => insist(tenant, `${path}/complete`, key),
        () => cancelAs(tenant),
        () => cancelAs(random.pick(TENANTS)),
      ]
      return times(3, () => random.pick(closes)())
    }

    const redact = ({ tenant }, path) =>
      times(2, () =>
        insist(random.chance(0.9) ? tenant : random.pick(TENANTS), `${path}/redact`, `erase ${random.below(2)}`),
      )

    while (giveUpAt === Infinity) {
      const order = wanted.pop() ?? newOrder(random)
      const [answer] = await times(random.chance(0.3) ? 2 : 1, () => create(order))
      if (!isSuccess(answer)) continue
      created.push(order)
      const path = `/orders/${JSON.parse(answer.text).id}`

      if (random.chance(0.15)) {
        // A redaction that overtakes the close is refused.
        await Promise.all([close(order, path), random.chance(0.2) && redact(order, path)])
        if (random.chance(0.3)) {
          await redact(order, path)
          await (random.chance(0.5) ? create(order) : close(order, path))
        }
      }
      if (random.chance(0.2)) await create(anEarlierOrder())
      if (random.chance(0.05)) await insist(random.pick(TENANTS), path)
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
