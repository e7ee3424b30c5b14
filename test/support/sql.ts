import pg from 'pg'
import { until } from './programs.ts'

/** Runs SQL on a connection of its own, and returns the last statement's rows. */
export async function sql(url, text, values?) {
  const client = await openSession(url)
  try {
    return [await client.query(text, values)].flat().at(-1).rows
  } finally {
    await client.end()
  }
}

export async function openSession(url) {
  const client = new pg.Client(url).on('error', () => {})
  await client.connect()
  return client
}

export const count = async (url, from, values?) =>
  (await sql(url, `SELECT count(*)::int FROM ${from}`, values))[0].count

/** The same URL with some parts changed. */
export const urlWith = (url, parts) => Object.assign(new URL(url), parts).href

export async function createDatabase(serverUrl, name, template = 'template0') {
  await sql(serverUrl, `CREATE DATABASE ${name} TEMPLATE ${template}`)
  return urlWith(serverUrl, { pathname: name })
}

/** SQL for the `lines` of an order with one line, and the columns that go with them. */
export const ONE_LINE = {
  columns: 'lines, line_count, total_price',
  values: (item = 'Widget') => `'[{"item":"${item}","quantity":1,"price":1,"total_price":1}]', 1, 1`,
}

/** Runs SQL in a transaction that stays open. Returns the function that ends it. */
export async function holdOpen(url, text, values?) {
  const session = await openSession(url)
  await session.query('BEGIN')
  await session.query(text, values)
  // A test that fails before it ends the transaction must still be able to exit.
  session.unref()
  return (ending = 'COMMIT') => {
    session.ref()
    return session.query(ending).finally(() => session.end())
  }
}

/** Inserts an order in a transaction that stays open. Returns the function that ends it. */
export const holdKey = (url, tenant, key, item = 'Held') =>
  holdOpen(
    url,
    `INSERT INTO orders (tenant, idempotency_key, ${ONE_LINE.columns}) VALUES ($1, $2, ${ONE_LINE.values(item)})`,
    [tenant, key],
  )

export const countLockWaiters = (url) =>
  count(url, "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")

/**
 * Makes a race certain. Each transaction that writes orders pauses just before it stores its row number `row`, and no
 * longer gives up on locks. The function that is returned waits until `writers` are stuck, and then lets them all go.
 */
export async function pauseWriters(url, row = 1) {
  await sql(
    url,
    `CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
     DECLARE rows integer := coalesce(nullif(current_setting('test.rows', true), ''), '0')::integer + 1;
     BEGIN
       PERFORM set_config('test.rows', rows::text, true), set_config('lock_timeout', '0', true);
       IF rows = ${row} THEN PERFORM pg_advisory_xact_lock_shared(1); END IF;
       RETURN NEW;
     END $$;
     CREATE TRIGGER pause BEFORE INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION pause()`,
  )
  const release = await holdOpen(url, 'SELECT pg_advisory_xact_lock(1)')
  return async (writers) => {
    await until(async () => (await countLockWaiters(url)) === writers, `${writers} writers to wait`, 5000)
    await release()
  }
}
