import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.js'
import { startHttpProxy } from '../support/http-proxy.js'
import { needs } from '../support/programs.js'
import { openSwaggerUi } from '../support/swagger-ui.js'

/** Swagger UI takes in typed text after a short pause. */
async function type(field, text) {
  await field.fill(String(text))
  await field.page().waitForTimeout(1000)
}

t.test('"Try it out" needs no typing, and gives each new order its own key', needs('chromium'), async (t) => {
  const api = await serviceFor(t)
  const ui = await openSwaggerUi(t, api.url)
  const create = await ui.open('createOrder')

  const first = await create.execute()
  t.equal(first.status, 201)
  t.strictSame(await create.execute(), { status: 200, body: first.body }, 'a repeat is a replay')

  await create.body.fill(JSON.stringify({ ...WIDGET, item: 'Gadget' }))
  const second = await create.execute()
  t.hasStrict(second, { status: 201, body: { item: 'Gadget' } }, 'a changed order is a new one')
  t.strictSame(await create.execute(), { status: 200, body: second.body })

  await type(create.field('Idempotency-Key'), first.body.idempotency_key)
  t.strictSame(await create.execute(), { status: 200, body: first.body }, 'a typed key is left alone')

  const cancel = await ui.open('cancelOrder')
  t.hasStrict(await cancel.execute(), { status: 200, body: { id: 1, status: 'cancelled' } })

  await ui.page.goto(api.url)
  t.equal((await (await ui.open('createOrder')).execute()).status, 201, 'a new visit has a new key')
  t.strictSame(
    ui.requested.filter((url) => !url.startsWith(api.url) && !url.startsWith('data:')),
    [],
  )
  t.strictSame(ui.errors, [])
})

t.test('it works under BASE_PATH, with a bearer token', needs('chromium'), async (t) => {
  const api = await serviceFor(t, { BASE_PATH: '/shop/v1' })
  const gateway = await startHttpProxy(t, api.url, async ({ request, forward, answer }) => {
    const path = /^\/shop\/v1(\/.*)/.exec(request.url)?.[1]
    if (!path) return answer({ status: 404 })
    if (path === '/orders' && request.headers.authorization !== 'Bearer open')
      return answer({ status: 401, headers: { 'content-type': 'application/json' }, text: '{}' })
    const { status, headers, text } = await forward(path)
    answer({ status, text, headers: { ...headers, 'content-length': Buffer.byteLength(text) } })
  })
  for (const path of ['/', '/docs/']) {
    const ui = await openSwaggerUi(t, `${gateway}/shop/v1${path}`)
    const create = await ui.open('createOrder')
    t.equal((await create.execute()).status, 401)
    await ui.authorize('open')
    t.equal((await create.execute()).status, 201)
  }
})
