// Usage: npm run test:faults -- [--patroni] [--seed 1] [--requests 1000000] [--faults 50] [--history FILE]
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { parseArgs } from 'node:util'
import { FAULTS } from './faults.ts'
import { PATRONI_FAULTS, startPatroni } from './patroni.ts'
import { runTrial } from './trial.ts'
import { ONE_IMPATIENT_REPLICA, startWorld } from './world.ts'

const { values } = parseArgs({
  options: {
    patroni: { type: 'boolean' },
    seed: { type: 'string', default: '1' },
    requests: { type: 'string' },
    faults: { type: 'string' },
    history: { type: 'string' },
  },
})
const plan = values.patroni
  ? { startDatabase: startPatroni, faults: PATRONI_FAULTS, requests: 200_000, count: 10 }
  : { faults: FAULTS, requests: 1_000_000, count: 50 }
const [requests, count] = [Number(values.requests ?? plan.requests), Number(values.faults ?? plan.count)]
if (!(requests >= 0 && count >= 1)) throw new Error('--requests and --faults must be numbers, with at least one fault')

const log = (line) => console.log(`${process.uptime().toFixed(0).padStart(4)} s  ${line}`)
const world = await startWorld({ startDatabase: plan.startDatabase, urlOptions: ONE_IMPATIENT_REPLICA })
const { summary, history, breaches } = await runTrial(world, {
  seed: values.seed,
  faults: plan.faults,
  count,
  requests,
  onFault: log,
}).finally(world.stop)

function* lines() {
  for (const attempt of history) yield `${JSON.stringify(attempt)}\n`
}
if (values.history) await pipeline(lines, createWriteStream(values.history))

log('checked')
console.log(summary)
for (const [kind, found] of Object.entries(breaches)) {
  console.log([`${kind}: ${found.length}`, ...found.slice(0, 5)].join('\n  '))
  if (found.length > 0) process.exitCode = 1
}
