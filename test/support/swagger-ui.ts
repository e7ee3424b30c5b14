import assert from 'node:assert/strict'
import { chromium } from 'playwright-core'
import { findProgram } from './programs.ts'

/** A name for this machine that the browser does not trust as it trusts localhost. No other name resolves. */
export const REMOTE_HOST = 'orders.test'

export async function startBrowser(t) {
  const browser = await chromium.launch({
    executablePath: findProgram('chromium'),
    args: [
      '--disable-quic',
      '--no-proxy-server',
      `--host-resolver-rules=MAP ${REMOTE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
    ],
  })
  t.teardown(() => browser.close())
  return browser
}

/** Opens Swagger UI in a new tab, and notes every address that it asks for and every error on its console. */
export async function openSwaggerUi(browser, url, device = {}) {
  const page = await browser.newPage({ viewport: { width: 1100, height: 900 }, ...device })
  const requested = []
  const errors = []
  page.on('request', (request) => requested.push(request.url()))
  page.on('pageerror', (error) => errors.push(error.message))
  page.on('console', (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()))
  await page.goto(url)

  async function open(operationId) {
    const panel = page.locator(`[id^="operations-"][id$="-${operationId}"]`)
    const button = (name) => panel.getByRole('button', { name, exact: true })
    const field = (name) => panel.getByPlaceholder(name, { exact: true })
    const toggle = () => panel.locator('.opblock-summary-control').click()
    const key = () => field('Idempotency-Key').inputValue()
    await toggle()
    await button('Execute').waitFor()

    /** Presses Execute, and throws unless the key that was sent is the one that the page showed. */
    async function execute() {
      const shown = await key()
      const sent = page.waitForRequest((request) => request.method() === 'POST')
      await button('Execute').click()
      const request = await sent
      assert.equal(request.headers()['idempotency-key'], shown, 'the page sent a key that it had not shown')
      const response = await request.response()
      await panel.locator('.live-responses-table').waitFor()
      return response && { status: response.status(), body: await response.json() }
    }

    /** Swagger UI takes in a parameter's text when the field loses the focus. */
    async function type(name, text) {
      await field(name).fill(String(text))
      await field(name).blur()
    }
    return { panel, button, field, toggle, key, execute, type, body: panel.locator('textarea') }
  }

  async function authorize(token) {
    await page.getByRole('button', { name: 'Authorize', exact: true }).click()
    await page.locator('.modal-ux input').fill(token)
    await page.locator('.modal-ux .authorize').click()
    await page.locator('.modal-ux .btn-done').click()
  }
  return { page, requested, errors, open, authorize }
}
