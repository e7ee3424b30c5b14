import { setTimeout as sleep } from 'node:timers/promises'
import { openSession } from '../support/sql.ts'
import { SERVICE } from './world.ts'

const COUNT = 'SELECT count(*)::int FROM pg_stat_activity WHERE usename = $1'

/** Counts the replicas' backends five times a second, on whichever server is the primary. */
export function watchBackends(world) {
  let peak = 0
  let isWatching = true

  async function watchOneServer() {
    const session = await openSession(world.cluster.url)
    try {
      for (; isWatching; await sleep(200)) peak = Math.max(peak, (await session.query(COUNT, [SERVICE])).rows[0].count)
    } finally {
      await session.end()
    }
  }
  async function watch() {
    while (isWatching) await watchOneServer().catch(() => sleep(200))
  }

  const running = watch()
  return {
    /** Returns the highest count. */
    async stop() {
      isWatching = false
      await running
      if (peak === 0) throw new Error('The backends were never counted')
      return peak
    },
  }
}
