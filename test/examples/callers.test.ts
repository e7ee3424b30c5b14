import { copyFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { serviceFor } from '../support/api.js'
import { startHttpProxy } from '../support/http-proxy.js'
import { times } from '../support/http.js'
import { launch, scratchFolder } from '../support/programs.js'
import { ROOT } from '../support/service.js'

const start = (script, argument, ORDERS_URL) =>
  launch(process.execPath, ['--import=tsx', `examples/${script}`, argument], { cwd: ROOT, env: { ORDERS_URL } })

t.test('the checkout survives its own crash', async (t) => {
  const api = await serviceFor(t)
  const cart = join(scratchFolder(), 'cart.json')
  copyFileSync(`${ROOT}examples/checkout/cart.json`, cart)

  const deadly = await startHttpProxy(t, api.url, ({ forward }) => forward().then(() => crashing.stop('SIGKILL')))
  const crashing = start('checkout/checkout.ts', cart, deadly)
  t.equal(await crashing.exited, 'SIGKILL')

  const again = start('checkout/checkout.ts', cart, api.url)
  t.strictSame([await again.exited, again.output], [0, 'Already ordered Teapot: order 1\nOrdered Teacup: order 2\n'])
  t.equal((await api.list({ reference: 'cart-1042' })).body.data.length, 2)
})

t.test('the worker completes every pending order, across a crash and a cancellation', async (t) => {
  const api = await serviceFor(t)
  const labels = scratchFolder()
  const ids = (await times(130, (index) => api.create(`key ${index}`))).map(({ body }) => body.id).sort((a, b) => a - b)

  const eventful = await startHttpProxy(t, api.url, async ({ request, forward, answer }) => {
    if (request.url === `/orders/${ids[5]}/complete`) await api.close('cancel', ids[5], 'the customer')
    if (request.url === `/orders/${ids[10]}/complete`) return crashing.stop('SIGKILL')
    answer(await forward())
  })
  const crashing = start('fulfilment/worker.ts', labels, eventful)
  await crashing.exited
  t.match(crashing.output, `Order ${ids[5]} was cancelled meanwhile`)

  t.equal(await start('fulfilment/worker.ts', labels, api.url).exited, 0)
  t.equal((await api.list({ status: 'completed', limit: 1000 })).body.data.length, 129)
  t.equal(readdirSync(labels).length, 130)
})
