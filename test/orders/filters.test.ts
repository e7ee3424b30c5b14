import * as fc from 'fast-check'
import t from 'tap'
import { allData, serviceFor } from '../support/api.ts'
import { POSTGRES } from '../support/database.ts'
import { ONE_LINE, sql } from '../support/sql.ts'

t.test('any mix of filters pages through exactly its orders', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  // Times run against the ids and are shared by several orders. Each column has a common value and a rare one.
  await sql(
    api.env.DATABASE_URL,
    `INSERT INTO orders (tenant, idempotency_key, ${ONE_LINE.columns}, reference, customer, status, created_at)
     SELECT 'default', n, ${ONE_LINE.values()},
       CASE WHEN n % 11 = 0 THEN 'rare' ELSE 'common' END, CASE WHEN n > 560 THEN 'rare' ELSE 'common' END,
       CASE WHEN n % 13 = 0 THEN 'pending' ELSE 'completed' END,
       '2027-01-01Z'::timestamptz + n * 37 % 200 * interval '1 millisecond'
     FROM generate_series(1, 600) n`,
  )
  const all = await allData(api.list)
  const time = fc.nat(200).map((milliseconds) => new Date(Date.parse('2027-01-01') + milliseconds).toISOString())
  const queries = fc.record(
    {
      reference: fc.constantFrom('rare', 'common'),
      customer: fc.constantFrom('rare', 'common'),
      status: fc.constantFrom('pending', 'completed'),
      created_from: time,
      created_before: time,
      direction: fc.constantFrom('asc', 'desc'),
      limit: fc.integer({ min: 15, max: 60 }),
    },
    { requiredKeys: ['limit'] },
  )

  for (const query of await fc.sample(queries, { seed: 20270104, numRuns: 80 })) {
    const { created_from = '', created_before = '9', direction } = query
    const expected = all.filter(
      (order) =>
        ['reference', 'customer', 'status'].every((field) => !query[field] || order[field] === query[field]) &&
        order.created_at >= created_from &&
        order.created_at < created_before,
    )
    if (query.created_from || query.created_before) expected.sort((a, b) => a.created_at.localeCompare(b.created_at))
    if (direction === 'desc') expected.reverse()
    t.strictSame(
      (await allData(api.list, query)).map(({ id }) => id),
      expected.map(({ id }) => id),
      JSON.stringify(query),
    )
  }
})
