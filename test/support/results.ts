// Turns the TAP output of test files into a summary for people.
import { Parser } from 'tap-parser'

/** One result for each innermost test of a file, and a failure of the file's own if it broke outside any test. */
export function readResults(file, { stdout, stderr, ending }) {
  const tests = []
  const follow = (parser, path) => {
    const name = path.join(' > ')
    const assertions = []
    parser.on('child', (child) => follow(child, [...path, child.name]))
    parser.on('assert', (point) => {
      const reason = point.skip || point.todo
      if (reason) tests.push({ name: `${name} > ${point.name}`, outcome: 'skipped', reason })
      else if (!point.closingTestPoint) assertions.push(point)
    })
    parser.on('complete', () => {
      const failures = assertions.filter(({ ok }) => !ok)
      if (failures.length > 0) tests.push({ name, outcome: 'failed', reason: failures.map(describeFailure).join('\n') })
      else if (assertions.length > 0) tests.push({ name, outcome: 'passed' })
    })
    return parser
  }
  const parser = follow(new Parser(), [file])
  parser.end(stdout)

  const isBroken = ending !== 0 || !parser.ok || !/^1\.\.[1-9]/m.test(stdout)
  if (isBroken && !tests.some(({ outcome }) => outcome === 'failed'))
    tests.push({ name: file, outcome: 'failed', reason: `It ended with ${ending}:\n${stdout.slice(-2000)}${stderr}` })
  return tests
}

function describeFailure({ name, diag }) {
  const { diff, stack, ...rest } = diag ?? {}
  const details = Object.entries(rest)
    .filter(([field]) => field !== 'at' && field !== 'source')
    .map(([field, value]) => `${field}: ${JSON.stringify(value)}`)
  return [name, diff, ...details, stack].filter(Boolean).join('\n').trimEnd()
}

const having = (tests, wanted) => tests.filter(({ outcome }) => outcome === wanted)
const counts = (tests) =>
  ['passed', 'failed', 'skipped'].map((outcome) => `${having(tests, outcome).length} ${outcome}`).join(', ')
const indent = (text) => text.replace(/^/gm, '    ')

export function describeFile(file, tests, seconds) {
  const mark = having(tests, 'failed').length > 0 ? 'FAIL' : having(tests, 'passed').length > 0 ? 'ok' : 'skip'
  return `${mark.padEnd(4)} ${seconds.toFixed(1).padStart(5)} s  ${file}`
}

export function summarize(tests) {
  const skipped = having(tests, 'skipped')
  const skips = [...new Set(skipped.map(({ reason }) => reason))].map((reason) => {
    const names = skipped.filter((test) => test.reason === reason).map(({ name }) => name)
    return `Skipped: ${reason}\n${indent(names.join('\n'))}`
  })
  const failures = having(tests, 'failed').map(({ name, reason }) => `Failed: ${name}\n${indent(reason)}`)
  return [...skips, ...failures, counts(tests)].map((part) => `\n${part}`).join('\n')
}
