import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { needs } from '../support/programs.ts'
import { openSwaggerUi, startBrowser } from '../support/swagger-ui.ts'

const order = (item, more = {}) => JSON.stringify({ ...WIDGET, item, ...more })

t.test('Swagger UI', needs('chromium'), async (t) => {
  const api = await serviceFor(t)
  const browser = await startBrowser(t)

  /** A new tab with `POST /orders` open. */
  async function visit(t, device?) {
    const ui = await openSwaggerUi(browser, api.url, device)
    t.teardown(() => ui.page.close())
    const create = await ui.open('createOrder')
    const textOf = async (role) => (await create.panel.getByRole(role).allInnerTexts()).join()
    return { ...ui, create, note: () => textOf('status'), outcome: () => textOf('alert') }
  }

  /** Lets the next create commit, and then spoils its answer. */
  const spoilNextAnswer = (page, spoil) =>
    page.route('**/orders', (route) => route.fetch().then(() => spoil(route)), { times: 1 })

  t.test('needs no typing, and gives each different order its own key', async (t) => {
    const { create, requested, errors } = await visit(t)
    const first = await create.execute()
    t.equal(first.status, 201)
    t.strictSame(await create.execute(), { status: 200, body: first.body })

    await create.body.fill(order('Gadget'))
    t.hasStrict(await create.execute(), { status: 201, body: { item: 'Gadget' } })
    t.equal((await (await visit(t)).create.execute()).status, 201, 'another tab has its own keys')
    const elsewhere = requested.filter((url) => !url.startsWith(api.url) && !url.startsWith('data:'))
    t.strictSame({ elsewhere, errors }, { elsewhere: [], errors: [] })
  })

  for (const typedKey of [undefined, 'typed before folding']) {
    t.test(`keeps ${typedKey ? 'a typed' : 'its own'} key when the form is folded away`, async (t) => {
      const { page, create } = await visit(t)
      await create.body.fill(order('Folded'))
      if (typedKey) await create.type('Idempotency-Key', typedKey)
      const replay = { status: 200, body: (await create.execute()).body }
      const folds = {
        panel: create.toggle,
        heading: () => page.locator('#operations-tag-orders').click(),
        'Try it out': () => create.button(/^(Cancel|Try it out)/).click(),
      }
      for (const [name, fold] of Object.entries(folds)) {
        await fold()
        await create.button('Execute').waitFor({ state: 'detached' })
        await fold()
        t.strictSame(await create.execute(), replay, name)
      }
    })
  }

  t.test('says that a 503 leaves the outcome unknown, and keeps the key', async (t) => {
    const { page, create, outcome } = await visit(t)
    await spoilNextAnswer(page, (route) => route.fulfill({ status: 503, json: { code: 'unavailable' } }))
    t.equal((await create.execute()).status, 503)
    await create.toggle()
    await create.toggle()
    t.equal((await create.execute()).status, 200)
    await spoilNextAnswer(page, (route) => route.fulfill({ status: 409, json: { code: 'conflict' } }))
    await create.execute()
    t.match(await outcome(), 'outcome is unknown')
  })

  t.test('keeps the key of a request that is written differently, or changed and changed back', async (t) => {
    const { create } = await visit(t)
    const body = '{"item": "Same", "quantity": 1, "price": 9.99, "currency": "EUR"}'
    await create.body.fill(body)
    const replay = { status: 200, body: (await create.execute()).body }
    for (const same of [
      `${body}\n`,
      '{"currency": "eur", "reference": null, "price": 9.990, "quantity": 1, "item": " Same "}',
    ]) {
      await create.body.fill(same)
      t.strictSame(await create.execute(), replay, same)
    }
    await create.body.fill(order('Same', { quantity: 0 }))
    t.equal((await create.execute()).status, 422)
    await create.body.fill(body)
    t.strictSame(await create.execute(), replay)
  })

  t.test('takes metadata as it is written, in any order', async (t) => {
    const { create } = await visit(t)
    const statuses = []
    for (const metadata of [
      { currency: 'eur', note: 'gift' },
      { currency: 'EUR', note: 'gift' },
      { currency: 'eur', note: 'gift ' },
      { note: 'gift', currency: 'eur' },
    ]) {
      await create.body.fill(order('Tagged', { metadata }))
      statuses.push((await create.execute()).status)
    }
    t.strictSame(statuses, [201, 201, 201, 200])
  })

  t.test('finds the key again after a lost answer and a reload', async (t) => {
    const { page, create, open, outcome } = await visit(t)
    await create.body.fill(order('Lost'))
    await spoilNextAnswer(page, (route) => route.abort())
    t.equal(await create.execute(), null)
    t.match(await outcome(), 'outcome is unknown')

    await page.goto(api.url)
    await (await open('createOrder')).body.fill(order('Lost'))
    t.hasStrict(await create.execute(), { status: 200, body: { item: 'Lost' } })
    t.notMatch(await page.evaluate('JSON.stringify(sessionStorage)'), 'Lost', "the tab keeps no order's text")
    await create.body.fill(order('Found'))
    t.hasStrict(await create.execute(), { status: 201, body: { item: 'Found' } })
  })

  t.test('shows a mismatch under a typed key, and Reset gives a fresh key', async (t) => {
    const { create, note, outcome } = await visit(t)
    await create.type('Idempotency-Key', 'typed')
    t.equal((await create.execute()).status, 201)
    await create.body.fill(order('Other'))
    t.equal((await create.execute()).status, 200)
    t.match(await outcome(), 'This request was not carried out')
    t.match(await note(), 'The key typed is your own')

    await create.button('Reset').click()
    t.equal((await create.execute()).status, 201)
    t.equal(await outcome(), '')
  })

  t.test('says what its key will do, and "New key" orders the same again', async (t) => {
    const { create, note, outcome } = await visit(t)
    const key = await create.key()
    t.match(await note(), `The key ${key} is new`)
    await create.execute()
    t.match(await note(), `The key ${key} was sent with this request before`)
    await create.execute()
    t.match(await outcome(), 'A replay')

    await create.button('New key').click()
    t.match(await note(), `The key ${await create.key()} is new`)
    await create.toggle()
    await create.toggle()
    t.equal((await create.execute()).status, 201)
  })

  t.test('changes no order until its id is typed', async (t) => {
    const { create, open } = await visit(t)
    const { id } = (await create.execute()).body
    for (const operation of ['completeOrder', 'redactOrder']) {
      t.equal(await (await open(operation)).field('id').inputValue(), '', operation)
    }
    const cancel = await open('cancelOrder')
    await cancel.button('Execute').click()
    await cancel.panel.getByText('Required field is not provided').waitFor({ timeout: 5000 })
    await cancel.type('id', id)
    const cancelled = await cancel.execute()
    t.hasStrict(cancelled, { status: 200, body: { id, status: 'cancelled' } })
    t.strictSame(await cancel.execute(), cancelled)
  })

  t.test('shows a real problem as the example of an error', async (t) => {
    const { create } = await visit(t)
    const example = JSON.parse(await create.panel.locator('tr[data-code="422"] .example').innerText())
    const { body } = await api.create('imprecise', { lines: [{ ...WIDGET, price: 0.12345 }] })
    t.strictSame(example, { ...body, request_id: example.request_id })
  })

  t.test('fits a phone', async (t) => {
    const { page, create } = await visit(t, { viewport: { width: 390, height: 844 }, isMobile: true })
    await create.execute()
    t.equal(await page.evaluate('document.documentElement.scrollWidth'), 390)
  })
})
