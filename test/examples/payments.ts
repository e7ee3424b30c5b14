import { emptyDatabase } from '../support/database.ts'
import { post, send } from '../support/http.ts'
import { startServer } from '../support/service.ts'
import { sql } from '../support/sql.ts'

/** The example's provider and a new database. `startShop` starts a server on both. */
export async function startProvider(t, longestDelayMs) {
  const start = async (file, env) => {
    const server = await startServer([`examples/payments/${file}`], env)
    t.teardown(() => server.stop('SIGKILL'))
    return server
  }
  const [provider, url] = await Promise.all([
    start('provider.ts', { LONGEST_DELAY_MS: longestDelayMs }),
    emptyDatabase(),
  ])
  return {
    url,
    startShop: () => start('server.ts', { DATABASE_URL: url, PROVIDER_URL: provider.url }),
    charges: async () => (await send(`${provider.url}/charges`)).body,
    rows: () => sql(url, 'SELECT * FROM payments ORDER BY id'),
  }
}

export const pay = (shop, key, amount, { card = 'visa', customer = 'demo' } = {}) =>
  post(`${shop.url}/payments`, key, { card, amount }, { authorization: `Bearer ${customer}-token` })
