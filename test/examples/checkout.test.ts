import { copyFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { serviceFor } from '../support/api.ts'
import { startHttpProxy } from '../support/http-proxy.ts'
import { launch, scratchFolder } from '../support/programs.ts'
import { ROOT } from '../support/service.ts'

t.test('the checkout orders its cart once, across its own crash', async (t) => {
  const api = await serviceFor(t)
  const cart = join(scratchFolder(), 'cart.json')
  copyFileSync(`${ROOT}examples/checkout/cart.json`, cart)
  const checkout = (ORDERS_URL) =>
    launch(process.execPath, ['examples/checkout/checkout.ts', cart], {
      cwd: ROOT,
      env: { ORDERS_URL },
    })

  const deadly = await startHttpProxy(t, api.url, ({ forward }) => forward().then(() => crashing.stop('SIGKILL')))
  const crashing = checkout(deadly)
  t.equal(await crashing.exited, 'SIGKILL')

  const again = checkout(api.url)
  t.equal(await again.exited, 0)
  t.equal(again.output, 'Already ordered: order 1, for 54.44\n')
  const itemsOfEachOrder = (await api.list()).body.data.map(({ lines }) => lines.map(({ item }) => item))
  t.strictSame(itemsOfEachOrder, [['Teapot', 'Teacup']])
})
