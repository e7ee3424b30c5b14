import t from 'tap'
import { serviceFor } from '../support/api.ts'
import { emptyDatabase, POSTGRES } from '../support/database.ts'
import { startHttpProxy } from '../support/http-proxy.ts'
import { times } from '../support/http.ts'
import { launch, until } from '../support/programs.ts'
import { seededRandom } from '../support/random.ts'
import { ROOT } from '../support/service.ts'
import { sql } from '../support/sql.ts'

const ORDERS = 200
const [COPIES, KILLS_OF_EACH] = [3, 3]

t.test('copies that are killed at random ship each order once, and never a cancelled one', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  const warehouse = await emptyDatabase()
  const random = seededRandom('fulfilment')
  const created = await times(ORDERS, (index) => api.create(`key ${index}`))
  const ids = created.map(({ body }) => body.id).sort((a, b) => a - b)
  const cancel = (id) => api.close('cancel', id, 'the customer')
  // Some are cancelled before any worker starts, and some after a worker has seen them pending.
  const cancelledEarly = ids.filter(() => random.chance(0.1))
  const cancelledLate = ids.filter(() => random.chance(0.1))
  await Promise.all(cancelledEarly.map(cancel))
  // The example of release 0.1 shipped this one, and kept its label in a file.
  const { id: shippedBefore } = (await api.create('before the upgrade')).body
  await api.close('complete', shippedBefore, `fulfil-${shippedBefore}`)

  /** A worker behind a proxy of its own, which calls `onCompleted` before it answers a complete. */
  async function startWorker(onCompleted = () => {}) {
    const asked = []
    const ORDERS_URL = await startHttpProxy(t, api.url, async ({ request, forward, answer }) => {
      asked.push(request.url)
      const id = Number(/(\d+)\/complete$/.exec(request.url)?.[1])
      if (cancelledLate.includes(id)) await cancel(id)
      const response = await forward()
      if (id && response.status === 200) await onCompleted()
      answer(response)
    })
    const env = { ORDERS_URL, DATABASE_URL: warehouse }
    const worker = launch(process.execPath, ['examples/fulfilment/worker.ts'], { cwd: ROOT, env })
    return Object.assign(worker, { asked })
  }

  await times(COPIES, async () => {
    for (let life = 0; life < KILLS_OF_EACH; life++) {
      // It dies either between a complete and its label, or a moment later, around the label's commit.
      let completesLeft = 1 + random.below(15)
      const kill = () => worker.stop('SIGKILL')
      const worker = await startWorker(() => {
        if (--completesLeft === 0) return life % 2 ? void setTimeout(kill, random.below(8)) : kill()
      })
      t.equal(await worker.exited, 'SIGKILL', 'it ran until it was killed', { output: worker.output })
    }
  })

  const survivors = await times(COPIES, () => startWorker())
  await until(async () => (await api.list({ status: 'pending' })).body.data.length === 0, 'every order to close')
  const lastEvent = (await (await fetch(`${api.url}/events?limit=1000`)).json()).next_cursor
  await until(() => survivors.every(({ asked }) => asked.at(-1)?.includes(lastEvent)), 'every copy to catch up')
  await Promise.all(survivors.map((worker) => worker.stop('SIGKILL')))

  const shipped = (await sql(warehouse, 'SELECT order_id::int FROM labels ORDER BY 1')).map((row) => row.order_id)
  const uncancelled = ids.filter((id) => ![...cancelledEarly, ...cancelledLate].includes(id))
  t.strictSame(shipped, uncancelled)
  for (const { asked } of survivors)
    t.match(asked[0], /^\/events\?cursor=./, 'a new copy resumes from the stored cursor')
})
