import t from 'tap'
import { BatchQueue } from '../../src/postgres/batch-queue.ts'
import { deadlineIn } from '../../src/postgres/connection.ts'
import { DatabaseUnavailable } from '../../src/postgres/errors.ts'

/** Items are named by their tenant's letter and a number. `work` may fail or delay a batch. */
function queueOf(options = {}, work = async (_names) => {}) {
  const batches = []
  const queue = new BatchQueue<any, string>({
    async run({ items }) {
      const names = items.map(({ name }) => name)
      batches.push(names.join(' '))
      await work(names)
      return names
    },
    largest: 4,
    mostInFlight: 1,
    parts: 2,
    timeoutMs: 8000,
    ...options,
  })
  const add = (name, { bytes = 1, timeoutMs = 8000, alone = false } = {}) =>
    queue.add({ name, bytes, deadline: deadlineIn(timeoutMs) }, alone).catch(({ message }) => message)
  return { batches, add, addAll: (names) => Promise.all(names.split(' ').map((name) => add(name))) }
}

const BY_BYTES = { bytes: { of: ({ bytes }) => bytes, most: 100 } }
const BY_TENANT = { tenantOf: ({ name }) => name[0] }

t.test('what arrives together shares a batch, up to the largest, and gets its own result', async (t) => {
  const { batches, add, addAll } = queueOf()
  const [results] = await Promise.all([addAll('a1 a2 a3 a4 b1 a5'), add('c1', { alone: true })])
  t.strictSame(results, ['a1', 'a2', 'a3', 'a4', 'b1', 'a5'])
  t.strictSame(batches, ['c1', 'a1 a2 a3 a4', 'b1 a5'])
})

t.test('a batch is bounded by bytes, and a larger item still goes', async (t) => {
  const { batches, add } = queueOf(BY_BYTES)
  await Promise.all([60, 40, 1, 500, 1].map((bytes, index) => add(`a${index + 1}`, { bytes })))
  t.strictSame(batches, ['a1 a2', 'a3', 'a4', 'a5'])
})

t.test("a quiet tenant joins the next batch, however long another's backlog", async (t) => {
  const many = queueOf(BY_TENANT)
  await many.addAll('a1 a2 a3 a4 a5 a6 b1')
  t.strictSame(many.batches, ['a1 b1 a2 a3', 'a4 a5 a6'])

  const large = queueOf({ ...BY_TENANT, ...BY_BYTES })
  await Promise.all([...['a1', 'b1', 'c1'].map((name) => large.add(name, { bytes: 90 })), large.addAll('d1 d2')])
  t.strictSame(large.batches, ['a1 d1 d2', 'b1', 'c1'])
})

t.test('the oldest item goes first, even if it is large', async (t) => {
  const { batches, add, addAll } = queueOf({ ...BY_TENANT, ...BY_BYTES })
  await Promise.all([add('a1', { bytes: 90 }), addAll('b1 b2 b3 b4')])
  t.strictSame(batches, ['a1 b1 b2 b3', 'b4'])
})

t.test('only the item at fault fails, but an outage fails its batch at once', async (t) => {
  const picky = queueOf({}, async (names) => {
    if (names.includes('a3')) throw new Error('refused')
  })
  t.strictSame(await picky.addAll('a1 a2 a3 a4'), ['a1', 'a2', 'refused', 'a4'])

  const down = queueOf({}, () => Promise.reject(new DatabaseUnavailable('down')))
  t.strictSame(await down.addAll('a1 a2'), Array(2).fill('The database is unavailable: down'))
  t.strictSame(down.batches, ['a1 a2'])
})

t.test('an item that is nearly out of time does not pass its deadline on', async (t) => {
  const { batches, add } = queueOf()
  const [late] = await Promise.all([add('a1', { timeoutMs: 100 }), add('a2')])
  t.match(late, 'the deadline passed')
  t.strictSame(batches, ['a2'])
})

t.test('a batch that hangs does not hold up the next for long', async (t) => {
  const { addAll } = queueOf({}, (names) => new Promise((resolve) => names.includes('a1') || resolve()))
  addAll('a1 a2 a3 a4')
  t.strictSame(await addAll('a5'), ['a5'])
})
