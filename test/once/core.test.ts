// The core by itself, over a store that does as each test says.
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { oncePerKey } from '../../src/once/once.ts'
import { deadlineIn } from '../../src/postgres/connection.ts'
import { DatabaseUnavailable } from '../../src/postgres/errors.ts'
import { times } from '../support/http.ts'

const serverError = (code, constraint?) => Object.assign(new Error(code), { severity: 'ERROR', code, constraint })
const WRITTEN = { result: 'ours', replayed: false }
const FOUND = { result: 'theirs', replayed: true }

/** Each try meets the next fate, and the last one repeats. `tries` notes whether each ran alone. */
function over(...fates) {
  const tries = []
  const once = oncePerKey({
    keyConstraints: ['the_key'],
    async findOrWrite(_write, alone) {
      const fate = fates[tries.push(alone) - 1] ?? fates.at(-1)
      await sleep(5)
      if (fate instanceof Error) throw fate
      return fate
    },
  })
  return { tries, write: (identity = 'key', timeout = 2000) => once({ identity, deadline: deadlineIn(timeout) }) }
}

t.test("the loser of a race asks again, alone, and gets the winner's result", async (t) => {
  const { tries, write } = over(serverError('23505', 'the_key'), FOUND)
  t.strictSame({ committed: await write(), tries }, { committed: FOUND, tries: [false, true] })
})

t.test('any other unique violation is an error', async (t) => {
  await t.rejects(over(serverError('23505', 'another'), FOUND).write(), { code: '23505' })
})

t.test('writes with one key share a try while it runs, and nothing is remembered after it', async (t) => {
  const { tries, write } = over(WRITTEN)
  const all = await times(3, (index) => write(index < 2 ? 'key' : 'other'))
  t.strictSame(all, [WRITTEN, { result: 'ours', replayed: true }, WRITTEN])
  await write()
  t.equal(tries.length, 3)
})

t.test('where results can change, writes that come during a try share the next one', async (t) => {
  let tries = 0
  const findOrWrite = () => sleep(5, { result: ++tries, replayed: true })
  const once = oncePerKey({ keyConstraints: [], resultsCanChange: true, findOrWrite })
  const results = await times(4, async () => (await once({ identity: 'key', deadline: deadlineIn(2000) })).result)
  t.strictSame(results, [1, 2, 2, 2])
})

t.test('that next try may join a batch after a brief wait, but not after a long one or a failure', async (t) => {
  let now = 0
  t.capture(performance, 'now', () => now)
  async function runsAloneAfter(firstTry) {
    const tries = []
    const findOrWrite = async (_write, alone) => (tries.push(alone) === 1 ? sleep(5).then(firstTry) : FOUND)
    const once = oncePerKey({ keyConstraints: [], resultsCanChange: true, findOrWrite })
    await times(2, () => once({ identity: 'key', deadline: deadlineIn(8000) }).catch(() => {}))
    return tries[1]
  }
  const succeedIn = (milliseconds) => () => {
    now += milliseconds
    return WRITTEN
  }
  t.equal(await runsAloneAfter(succeedIn(10)), false)
  t.equal(await runsAloneAfter(succeedIn(1000)), true)
  t.equal(await runsAloneAfter(() => Promise.reject(new Error('mine'))), true)
})

t.test("a waiter takes over after the first one's own failure, but shares its outage", async (t) => {
  for (const [error, expected] of [
    [new Error('mine'), ['rejected', 'fulfilled']],
    [new DatabaseUnavailable('down'), ['rejected', 'rejected']],
  ]) {
    const { write } = over(error, WRITTEN)
    t.strictSame(
      (await Promise.allSettled([write(), write()])).map(({ status }) => status),
      expected,
    )
  }
})

t.test('endless contention is a conflict, and endless deadlocks are an outage', async (t) => {
  await t.rejects(over(serverError('55P03')).write('key', 200), { code: 'conflict' })
  await t.rejects(over(serverError('40P01')).write('key', 200), { code: 'unavailable' })
})
