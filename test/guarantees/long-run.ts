// Usage: npm run test:faults -- [--seed 1] [--requests 1000000] [--faults 50] [--history FILE]
import { writeFile } from 'node:fs/promises'
import { parseArgs } from 'node:util'
import { runTrial } from './trial.js'
import { startWorld } from './world.js'

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    requests: { type: 'string', default: '1000000' },
    faults: { type: 'string', default: '50' },
    history: { type: 'string' },
  },
})
const [requests, faults] = [Number(values.requests), Number(values.faults)]
if (!(requests >= 0 && faults >= 1)) throw new Error('--requests and --faults must be numbers, with at least one fault')

const world = await startWorld()
const { summary, history, breaches } = await runTrial(world, {
  seed: values.seed,
  requests,
  faults,
  onFault: console.log,
}).finally(world.stop)
if (values.history)
  await writeFile(
    values.history,
    history.map((attempt) => `${JSON.stringify(attempt)}\n`),
  )

console.log(summary)
for (const [kind, found] of Object.entries(breaches)) {
  console.log([`${kind}: ${found.length}`, ...found.slice(0, 5)].join('\n  '))
  if (found.length > 0) process.exitCode = 1
}
