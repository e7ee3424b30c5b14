import { chromium } from 'playwright-core'
import { findProgram } from './programs.js'

/** Opens Swagger UI in Chromium, and notes every address that it asks for and every error on its console. */
export async function openSwaggerUi(t, url) {
  const browser = await chromium.launch({ executablePath: findProgram('chromium'), args: ['--disable-quic'] })
  t.teardown(() => browser.close())
  const page = await browser.newPage({ viewport: { width: 1100, height: 900 } })
  const requested = []
  const errors = []
  page.on('request', (request) => requested.push(request.url()))
  page.on('pageerror', (error) => errors.push(error.message))
  page.on('console', (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()))
  await page.goto(url)

  async function open(operationId) {
    const panel = page.locator(`#operations-orders-${operationId}`)
    await panel.locator('.opblock-summary-control').click()
    async function execute() {
      const answered = page.waitForResponse((response) => response.request().method() === 'POST')
      await panel.getByRole('button', { name: 'Execute' }).click()
      const response = await answered
      await panel.locator('.live-responses-table').waitFor()
      return { status: response.status(), body: await response.json() }
    }
    return {
      panel,
      execute,
      field: (name) => panel.getByPlaceholder(name, { exact: true }),
      body: panel.locator('textarea'),
    }
  }

  async function authorize(token) {
    await page.getByRole('button', { name: 'Authorize' }).click()
    await page.locator('.modal-ux input').fill(token)
    await page.locator('.modal-ux .authorize').click()
    await page.locator('.modal-ux .btn-done').click()
  }
  return { page, requested, errors, open, authorize }
}
