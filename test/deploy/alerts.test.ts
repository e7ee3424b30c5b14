import { readFileSync } from 'node:fs'
import t from 'tap'
import { serviceFor } from '../support/api.ts'
import { send } from '../support/http.ts'
import { needs, run } from '../support/programs.ts'
import { ROOT } from '../support/service.ts'

const read = (path) => readFileSync(ROOT + path, 'utf8')
const rules = read('deploy/prometheus/alerts.yml')

t.test('each alert fires when it should, and not before', needs('promtool'), async (t) => {
  t.match(await run('promtool', ['test', 'rules', `${ROOT}test/deploy/alerts.test.yml`]), 'SUCCESS')
  const cases = read('test/deploy/alerts.test.yml')
  const untested = rules.match(/(?<=alert: )\w+/g).filter((name) => !cases.includes(`alertname: ${name}\n`))
  t.strictSame(untested, [])
})

t.test('a new replica has every series that an alert reads', async (t) => {
  const lines = (await send(`${(await serviceFor(t)).url}/metrics`)).text.split('\n')
  for (const [selector, name, label = ''] of rules.matchAll(/(idempotent_orders_\w+)(?:\{(.*?)\})?/g)) {
    t.ok(
      lines.some((line) => line.split(/[{ ]/)[0] === name && line.includes(label)),
      selector,
    )
  }
})
