import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { send } from '../support/http.ts'

const api = await serviceFor(t, { CORS_ORIGINS: 'https://Shop.example/, http://localhost:5173' })
const preflight = (origin) =>
  send(`${api.url}/orders`, { method: 'OPTIONS', headers: { origin, 'access-control-request-method': 'POST' } })

t.test('a listed origin may send the key, and read the replay headers', async (t) => {
  const origin = 'https://shop.example'
  t.match(await preflight(origin), {
    status: 204,
    headers: {
      'access-control-allow-origin': origin,
      'access-control-allow-headers': /Authorization.*Content-Type.*Idempotency-Key.*Prefer.*X-Request-Id/,
    },
  })
  for (const key of ['key', undefined]) {
    t.match((await api.create(key, WIDGET, { origin })).headers, {
      'access-control-allow-origin': origin,
      'access-control-expose-headers': /Idempotent-Mismatch.*Idempotent-Replayed.*Location.*Retry-After.*X-Request-Id/,
    })
  }
})

t.test('any other origin gets no CORS header', async (t) => {
  for (const origin of ['https://shop.example.elsewhere.example', 'null', undefined]) {
    for (const { headers } of [await preflight(origin), await api.create('key', WIDGET, { origin })]) {
      t.strictSame(
        Object.keys(headers).filter((name) => name.startsWith('access-control')),
        [],
      )
    }
  }
})
