import { setTimeout as sleep } from 'node:timers/promises'
import { tally } from '../support/http.ts'
import { until } from '../support/programs.ts'
import { seededRandom } from '../support/random.ts'
import { watchBackends } from './backends.ts'
import { check } from './checker.ts'
import { startClients } from './clients.ts'
import { startReaders } from './readers.ts'
import { readRows } from './rows.ts'

/**
 * Runs clients and readers against `world`, with `count` of the `faults` spread over at least `requests` requests, and
 * checks what they saw. The seed fixes the schedule, but not the processes' timing.
 */
export async function runTrial(
  world,
  { seed, faults, count = Object.keys(faults).length, requests = 0, onFault = (_line) => {} },
) {
  const random = seededRandom(seed)
  const clients = startClients(world, seed)
  const readers = startReaders(world, seed)
  const backends = watchBackends(world)
  const { history } = clients
  let feeds, peakBackends
  try {
    // In shuffled rounds, so that even a short run meets every kind.
    for (let number = 1, round = []; number <= count; number++) {
      if (round.length === 0) round = random.shuffle(Object.keys(faults))
      const kind = round.pop()
      await sleep(500 + random.below(1500))
      await until(() => history.length >= (requests * number) / count, 'requests', Infinity)
      onFault(`${history.length} requests, then fault ${number}: ${kind}`)
      await faults[kind]({ world, random, clients })
    }
  } finally {
    await clients.stop()
    feeds = await readers.stop()
    peakBackends = await backends.stop()
  }

  const rows = await readRows(world.cluster.url)
  const summary = {
    seed,
    requests: history.length,
    faults: count,
    orders: rows.length,
    events: feeds.reduce((sum, { events }) => sum + events.length, 0),
    peakBackends,
    statuses: tally(history),
  }
  return { summary, history, breaches: check({ history, feeds, rows, peakBackends }) }
}
