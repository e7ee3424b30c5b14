import { setTimeout as sleep } from 'node:timers/promises'
import { seededRandom } from '../support/random.ts'
import { attempt, GRACE_MS, isUnknown } from './attempt.ts'
import { contentsOf } from './carts.ts'
import { TENANTS } from './world.ts'

/** One reader for each tenant follows the feed close behind the writers, where events commit out of order. */
export function startReaders(world, seed) {
  let giveUpAt = Infinity

  async function reader(tenant) {
    const random = seededRandom(`${seed} reader ${tenant}`)
    const feed = { tenant, events: [], refusals: [], isCaughtUp: false }
    let cursor = ''
    while (!feed.isCaughtUp && Date.now() < giveUpAt) {
      const areWritesOver = giveUpAt < Infinity
      const query = new URLSearchParams({ limit: random.pick(['7', '100', '1000']), ...(cursor && { cursor }) })
      const answer = await attempt(world, random, { tenant, path: `/events?${query}` })
      if (answer.status !== 200) {
        if (!isUnknown(answer)) feed.refusals.push(answer.text)
        await sleep(100)
        continue
      }

      const { data, next_cursor, has_more } = JSON.parse(answer.text)
      for (const { id, type, order } of data)
        feed.events.push({ id, type, orderId: order.id, contents: contentsOf(order) })
      // An event's id is a cursor too.
      cursor = data.length > 0 && random.chance(0.2) ? data.at(-1).id : next_cursor
      feed.isCaughtUp = areWritesOver && !has_more
      if (!has_more) await sleep(random.below(200))
    }
    return feed
  }

  const running = Promise.all(TENANTS.map(reader))
  return {
    /** Call it once the writes are over. Returns what each reader saw, up to the end of its feed. */
    stop() {
      giveUpAt = Date.now() + GRACE_MS
      return running
    },
  }
}
