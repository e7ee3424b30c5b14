import { sql } from '../support/sql.ts'

/** Every stored order in the shape of an answer, with its tenant. It uses none of the service's own code. */
export async function readRows(databaseUrl) {
  const rows = await sql(
    databaseUrl,
    `SELECT tenant, id::float8, idempotency_key, status, lines::json, currency, reference, customer, metadata::json,
       cancel_reason, created_at, closed_at, redacted_at
     FROM orders`,
  )
  for (const row of rows) for (const name in row) row[name] = row[name]?.toISOString?.() ?? row[name] ?? undefined
  return rows
}
