// Building a large page holds the event loop. If several were built in one turn, every other request would wait for all.
import t from 'tap'
import { OrderDatabase } from '../../src/orders/database.js'
import { listEvents } from '../../src/orders/events.js'
import { listOrders } from '../../src/orders/list.js'
import { deadlineIn } from '../../src/postgres/connection.js'
import { anyPool, POSTGRES } from '../support/database.js'
import { times } from '../support/http.js'
import { until } from '../support/programs.js'
import { countLockWaiters, holdOpen, ONE_LINE } from '../support/sql.js'

const PAGES = 4

/** Has Postgres answer several pages while the event loop is busy, and counts the turns in which they are then built. */
async function turnsTaken(url, readPage) {
  const release = await holdOpen(url, 'SELECT pg_advisory_xact_lock(1)')
  let turn = 0
  const turns = times(PAGES, () => readPage({ tenant: 'shop', deadline: deadlineIn(8000) }).then(() => turn))
  await until(async () => (await countLockWaiters(url)) === PAGES, 'the pages to wait')

  const released = release()
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500)
  let ticker = setImmediate(function tick() {
    turn++
    ticker = setImmediate(tick)
  })
  try {
    return new Set(await turns).size
  } finally {
    clearImmediate(ticker)
    await released
  }
}

t.test('each large page is built in a turn of its own, and small pages do not wait', POSTGRES, async (t) => {
  const pool = await anyPool(t)
  const url = pool.options.connectionString
  await pool.query(`
    INSERT INTO orders (tenant, idempotency_key, ${ONE_LINE.columns})
    SELECT 'shop', n, ${ONE_LINE.values('x'.repeat(250))} FROM generate_series(1, 100) n;
    CREATE OR REPLACE PROCEDURE require_order_indexes() LANGUAGE plpgsql AS $$ BEGIN
      PERFORM pg_advisory_xact_lock_shared(1) WHERE current_query() LIKE '%has_more%';
    END $$`)
  const db = new OrderDatabase(pool, () => undefined)

  t.equal(await turnsTaken(url, (caller) => listOrders(db, caller, { limit: 100 })), PAGES)
  t.equal(await turnsTaken(url, (caller) => listEvents(db, caller, { limit: 100 }, () => {})), PAGES)
  t.ok((await turnsTaken(url, (caller) => listOrders(db, caller, { limit: 10 }))) < PAGES)
})
