import { setTimeout as sleep } from 'node:timers/promises'
import { tally } from '../support/http.js'
import { until } from '../support/programs.js'
import { seededRandom } from '../support/random.js'
import { sql } from '../support/sql.js'
import { check } from './checker.js'
import { startClients } from './clients.js'
import { FAULTS } from './faults.js'

/**
 * Runs clients against `world`, with `faults` faults spread over at least `requests` requests, and checks
 * the history. The seed fixes the schedule, but not the processes' timing.
 */
export async function runTrial(
  world,
  { seed, requests = 0, faults, kinds = Object.keys(FAULTS), onFault = (_line) => {} },
) {
  const random = seededRandom(seed)
  const clients = startClients(world, seed)
  let injected = 0
  try {
    // In shuffled rounds, so that even a short run meets every kind.
    for (let round = []; injected < faults; injected++) {
      if (round.length === 0) round = random.shuffle(kinds)
      const kind = round.pop()
      await sleep(500 + random.below(1500))
      await until(() => clients.history.length >= (requests * (injected + 1)) / faults, 'requests', Infinity)
      onFault(`${clients.history.length} requests, then fault ${injected + 1}: ${kind}`)
      await FAULTS[kind]({ world, random, clients })
    }
  } finally {
    await clients.stop()
  }

  const { history } = clients
  const rows = await sql(world.cluster.url, 'SELECT * FROM orders')
  const summary = { seed, requests: history.length, faults: injected, orders: rows.length, statuses: tally(history) }
  return { summary, history, breaches: check(history, rows) }
}
