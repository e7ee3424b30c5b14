// A runner that hid a failure would make every other test worthless.
import { spawnSync } from 'node:child_process'
import t from 'tap'
import { readResults, summarize } from './results.ts'
import { ROOT } from './service.ts'

function resultsOf(code) {
  const args = ['--input-type=module', '--eval', `import t from 'tap'\n${code}`]
  const { stdout, stderr, status, signal } = spawnSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8', env: {} })
  return readResults('file', { stdout, stderr, ending: status ?? signal })
}
const outcomes = (tests) => Object.fromEntries(tests.map(({ name, outcome }) => [name, outcome]))

t.test('each innermost test counts once, and the summary says why one failed or was skipped', async (t) => {
  const tests = resultsOf(`
    t.test('good', async (t) => { t.pass(); t.pass() })
    t.test('absent', { skip: 'needs nginx' }, async () => {})
    t.test('group', async (t) => {
      t.test('wrong', async (t) => t.strictSame({ price: 1 }, { price: '1' }))
      t.test('throws', async () => { throw new Error('out of cheese') })
    })`)
  t.strictSame(outcomes(tests), {
    'file > good': 'passed',
    'file > absent': 'skipped',
    'file > group > wrong': 'failed',
    'file > group > throws': 'failed',
  })
  t.match(
    summarize(tests),
    /needs nginx\n +file > absent[^]*"price": "1"[^]*cheese[^]*\n1 passed, 2 failed, 1 skipped$/,
  )
})

t.test('a file that dies after its tests have passed has failed', async (t) => {
  const tests = resultsOf(
    `t.test('good', async (t) => t.pass()); process.on('exit', () => process.kill(process.pid, 9))`,
  )
  t.strictSame(outcomes(tests), { 'file > good': 'passed', file: 'failed' })
})

t.test('a file that runs no test has failed', async (t) => {
  t.strictSame(outcomes(resultsOf('')), { file: 'failed' })
})
