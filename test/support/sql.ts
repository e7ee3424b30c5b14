import pg from 'pg'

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

/** Inserts an order in a transaction that stays open. Returns the function that ends it. */
export async function holdKey(url, tenant, key, item = 'Held') {
  const session = await openSession(url)
  await session.query('BEGIN')
  const insert =
    'INSERT INTO orders (tenant, idempotency_key, lines, line_count, total_price) VALUES ($1, $2, $3, 1, 1)'
  await session.query(insert, [tenant, key, JSON.stringify([{ item, quantity: 1, price: 1, total_price: 1 }])])
  return (ending) => session.query(ending).finally(() => session.end())
}
