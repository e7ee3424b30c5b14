import { setImmediate as settled } from 'node:timers/promises'
import t from 'tap'
import { deadlineIn } from '../../src/postgres/connection.ts'
import { Limiter } from '../../src/postgres/limiter.ts'

/** Jobs are named by their tenant's letter and a number, and run until the test ends them. */
function limited(places) {
  const limiter = new Limiter(places)
  const [started, endings] = [[], new Map()]
  return {
    started,
    add: (name, timeoutMs = 5000) =>
      limiter.run(name[0], deadlineIn(timeoutMs), () => {
        started.push(name)
        return new Promise((resolve) => endings.set(name, resolve))
      }),
    async end(name, result?) {
      endings.get(name)(result)
      await settled()
    },
  }
}

t.test('a lone tenant may take every place, and a job that fails frees its own', async (t) => {
  const { started, add, end } = limited(2)
  const [first, second] = [t.rejects(add('a1'), /failed/), add('a2'), add('a3'), add('a4')]
  t.strictSame(started, ['a1', 'a2'])
  await end('a1', Promise.reject(new Error('failed')))
  t.strictSame(started, ['a1', 'a2', 'a3'])
  await end('a2', 'result')
  t.equal(await second, 'result')
  await first
})

t.test('tenants take turns, each in its own order', async (t) => {
  const { started, add, end } = limited(1)
  const names = ['a1', 'a2', 'a3', 'a4', 'b1', 'b2', 'c1']
  for (const name of names) add(name)
  for (let ended = 0; ended < names.length; ended++) await end(started[ended])
  t.strictSame(started, ['a1', 'a2', 'b1', 'c1', 'a3', 'b2', 'a4'])
})

t.test('a job whose deadline passes never starts, and takes no place', async (t) => {
  const { started, add, end } = limited(1)
  add('a1')
  await t.rejects(add('b1', 10), { code: 'unavailable' })
  await end('a1')
  add('c1')
  await t.rejects(add('c2', 10), { code: 'unavailable' })
  t.strictSame(started, ['a1', 'c1'])
})

t.test('a deadline that has already passed makes Node print no warning', async (t) => {
  const warnings = t.capture(process, 'emitWarning')
  await t.rejects(
    new Limiter(0).run('tenant', deadlineIn(-100), async () => {}),
    { code: 'unavailable' },
  )
  t.strictSame(warnings(), [])
})
