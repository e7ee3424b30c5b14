// Two replicas batch the same two writes in opposite orders. Retries would hide a deadlock, so this watches the errors.
import t from 'tap'
import { OrderDatabase } from '../../src/orders/database.ts'
import { contentOf } from '../../src/orders/order.ts'
import { changeIdentity, createIdentity, orderChanger, orderCreator } from '../../src/orders/repository.ts'
import { deadlineIn } from '../../src/postgres/connection.ts'
import { WIDGET } from '../support/api.ts'
import { anyPool, POSTGRES } from '../support/database.ts'
import { ONE_LINE, pauseWriters } from '../support/sql.ts'

const metrics = { countOutcome() {}, countHeldFeed() {}, observeBatch() {}, watch() {} }
const common = () => ({ tenant: 'shop', deadline: deadlineIn(8000) })

async function race(pool, pauseAtRow, writerOn) {
  const errors = new Set()
  class WatchedDatabase extends OrderDatabase {
    override write(...call: Parameters<OrderDatabase['write']>) {
      const writing = super.write(...call)
      writing.catch(({ code }) => errors.add(code))
      return writing
    }
  }
  const resume = await pauseWriters(pool.options.connectionString, pauseAtRow)
  const writes = [
    [1, 2],
    [2, 1],
  ].flatMap((batch) => batch.map(writerOn(new WatchedDatabase(pool))))
  await resume(2)
  const written = (await Promise.all(writes)).filter(({ replayed }) => !replayed).length
  return { written, errors: [...errors] }
}

t.test('batches of creates do not deadlock', POSTGRES, async (t) => {
  const outcome = await race(await anyPool(t), 2, (db) => {
    const create = orderCreator(db, metrics)
    return (key) =>
      create({ ...common(), identity: createIdentity('shop', key), key: `${key}`, input: contentOf(WIDGET) })
  })
  t.strictSame(outcome, { written: 2, errors: ['23505'] })
})

t.test('batches of closes do not deadlock, and the second finds the orders closed', POSTGRES, async (t) => {
  const pool = await anyPool(t)
  await pool.query(`INSERT INTO orders (tenant, idempotency_key, ${ONE_LINE.columns})
    SELECT 'shop', n, ${ONE_LINE.values()} FROM generate_series(1, 2) n`)
  const outcome = await race(pool, 1, (db) => {
    const close = orderChanger(db, 'close_orders')
    const change = { key: 'key', status: 'completed', input: { reason: null } } as const
    return (id) => close({ ...common(), ...change, id, identity: changeIdentity('shop', id, 'completed', 'key') })
  })
  t.strictSame(outcome, { written: 2, errors: [] })
})
