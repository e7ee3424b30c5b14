import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { inParallel, times } from '../support/http.ts'
import { seededRandom } from '../support/random.ts'
import { pay, startProvider } from './payments.ts'

const PAYMENTS = 1000
const AT_ONCE = 100

t.test(
  '1,000 payments, each sent three times to servers that are killed, are charged once each',
  POSTGRES,
  async (t) => {
    const { startShop, charges, rows } = await startProvider(t, 3000)
    const shops = await times(2, startShop)
    const [killer, caller] = [seededRandom('kills'), seededRandom('calls')]
    const seen = { kills: 0, cutOff: 0 }

    let isPaying = true
    t.teardown(() => void (isPaying = false))
    async function keepKilling() {
      // The pause outlasts the provider's delay, so that payments get through between kills.
      while (await sleep(1000 + killer.below(3000)).then(() => isPaying)) {
        const index = killer.below(2)
        await shops[index].stop('SIGKILL')
        seen.kills++
        shops[index] = await startShop()
      }
    }

    /** Retries as a careful caller does: when there is no answer, and on the statuses that ask for it. */
    async function payUntilAnswered(amount) {
      for (; ; await sleep(100)) {
        const response = await pay(caller.pick(shops), `payment ${amount}`, amount).catch(({ code }) => {
          if (code === 'ECONNRESET') seen.cutOff++
        })
        if (response && ![409, 503].includes(response.status)) return response
      }
    }

    const killing = keepKilling()
    const answers = []
    await inParallel(
      PAYMENTS,
      AT_ONCE,
      async (index) => (answers[index] = await times(3, () => payUntilAnswered(index + 1))),
    )
    isPaying = false
    await killing

    // Each payment has an amount of its own, which tells whose a charge or a row is.
    const byAmount = (list) => list.sort((a, b) => a.amount - b.amount)
    const [charged, stored] = [byAmount(await charges()), byAmount(await rows())]
    t.comment(JSON.stringify(seen))
    t.ok(seen.kills >= 3 && seen.cutOff >= AT_ONCE, 'the kills cut requests off')
    t.strictSame({ charges: charged.length, rows: stored.length }, { charges: PAYMENTS, rows: PAYMENTS })
    t.strictSame(
      stored.map(({ charge }) => charge),
      charged.map(({ id }) => id),
      'each row names its charge',
    )
    t.strictSame(
      answers.map((three) => three.map(({ body }) => body)),
      stored.map((row) => [row, row, row]),
      'each answer is its row',
    )
    t.strictSame(
      answers.filter((three) => three.filter(({ status }) => status === 201).length > 1),
      [],
      'at most one 201 for each',
    )
  },
)
