// Usage: npm test -- [FILE...] [--jobs N] [--reporter tap] [--fail-skip]
// Each file runs in a process of its own. tap's own runner is not used, since it triples the time that one takes to start.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { inParallel } from './http.ts'
import { onExit } from './programs.ts'
import { describeFile, readResults, summarize } from './results.ts'
import { ROOT } from './service.ts'
import { prepareTestServer } from './test-server.ts'

const FILE_TIMEOUT_S = 600
// A flood and its replica each keep a core busy, so beside other files they would be starved of CPU.
const FLOODS = /(sharing|overload)\.slow\.test\.ts$/

const { values: options, positionals: named } = parseArgs({
  allowPositionals: true,
  options: {
    slow: { type: 'boolean', default: false },
    // One more than the cores, since the tests spend much of their time waiting.
    jobs: { type: 'string', default: String(Math.min(availableParallelism() + 1, 8)) },
    reporter: { type: 'string', default: 'summary' },
    'fail-skip': { type: 'boolean', default: false },
  },
})
if (!(Number(options.jobs) >= 1)) throw new Error('--jobs must be a number, 1 or more')

const suite = readdirSync(`${ROOT}test`, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.test.ts') && file.endsWith('.slow.test.ts') === options.slow)
  .map((file) => join('test', file))
  .sort()
const files = named.length > 0 ? named : suite

const server = await prepareTestServer()
console.log(`Database: ${server.description}\n`)

async function runFile(file) {
  const started = performance.now()
  const child = spawn(process.execPath, [file], {
    cwd: ROOT,
    env: { ...process.env, ...server.env, TAP_TIMEOUT: String(FILE_TIMEOUT_S) },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: (FILE_TIMEOUT_S + 10) * 1000,
  })
  onExit(() => child.kill())
  const output = { stdout: '', stderr: '' }
  for (const name in output) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text))
  const [code, signal] = await once(child, 'close')

  const tests = readResults(file, { ...output, ending: code ?? signal })
  if (options.reporter === 'tap') console.log(output.stdout + output.stderr)
  console.log(describeFile(file, tests, (performance.now() - started) / 1000))
  return tests
}

const tests = []
const others = files.filter((file) => !FLOODS.test(file))
await inParallel(others.length, Number(options.jobs), async (index) => tests.push(...(await runFile(others[index]))))
for (const file of files) if (FLOODS.test(file)) tests.push(...(await runFile(file)))
await server.stop()

console.log(summarize(tests))
const isBad = ({ outcome }) => outcome === 'failed' || (outcome === 'skipped' && options['fail-skip'])
process.exitCode = tests.length === 0 || tests.some(isBad) ? 1 : 0
