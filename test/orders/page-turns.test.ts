// Building a large page holds the event loop. If several were built in one turn, every other request would wait for all.
import t from 'tap'
import { OrderDatabase } from '../../src/orders/database.ts'
import { listEvents } from '../../src/orders/events.ts'
import { listOrders } from '../../src/orders/list.ts'
import { deadlineIn } from '../../src/postgres/connection.ts'
import { anyPool, POSTGRES } from '../support/database.ts'
import { times } from '../support/http.ts'
import { ONE_LINE } from '../support/sql.ts'

const PAGES = 4

/** Keeps back the rows of pages until several have come, and then hands them all over in one turn. */
function deliverPagesTogether(pool) {
  const held = []
  pool.on('connect', (client) => {
    const query = client.query.bind(client)
    client.query = (text, values, callback) => {
      if (!text.includes?.('has_more')) return query(text, values, callback)
      query(text, values, (...answer) => {
        if (held.push(() => callback(...answer)) === PAGES) for (const deliver of held.splice(0)) deliver()
      })
    }
  })
}

/** In how many turns of the event loop several readings of one page end. */
async function turnsTaken(readPage) {
  let turn = 0
  let ticker = setImmediate(function tick() {
    turn++
    ticker = setImmediate(tick)
  })
  const turns = times(PAGES, () => readPage({ tenant: 'shop', deadline: deadlineIn(8000) }).then(() => turn))
  return new Set(await turns.finally(() => clearImmediate(ticker))).size
}

t.test('each large page is built in a turn of its own, and small pages do not wait', POSTGRES, async (t) => {
  const pool = await anyPool(t)
  deliverPagesTogether(pool)
  await pool.query(`
    INSERT INTO orders (tenant, idempotency_key, ${ONE_LINE.columns})
    SELECT 'shop', n, ${ONE_LINE.values('x'.repeat(250))} FROM generate_series(1, 100) n;
    INSERT INTO orders (tenant, idempotency_key, ${ONE_LINE.columns})
    VALUES ('shop', 'large', ${ONE_LINE.values('x'.repeat(70_000))})`)
  const db = new OrderDatabase(pool, () => undefined)
  const listing = (query) => turnsTaken((caller) => listOrders(db, caller, { direction: 'asc', ...query }))

  t.strictSame(
    {
      manyOrders: await listing({ limit: 100 }),
      oneLargeOrder: await listing({ limit: 100, idempotency_key: 'large' }),
      manyEvents: await turnsTaken((caller) => listEvents(db, caller, { limit: 100 }, () => {})),
      fewOrders: await listing({ limit: 10 }),
    },
    { manyOrders: PAGES, oneLargeOrder: PAGES, manyEvents: PAGES, fewOrders: 1 },
  )
})
