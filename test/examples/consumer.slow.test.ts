import { spawn } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import t from 'tap'
import { emptyDatabase, POSTGRES } from '../support/database.ts'
import { times } from '../support/http.ts'
import { seededRandom } from '../support/random.ts'
import { ROOT } from '../support/service.ts'
import { sql } from '../support/sql.ts'

const MESSAGES = 10_000

t.test('the manual shows the example as it is', async (t) => {
  t.ok(
    readFileSync(`${ROOT}docs/once.md`, 'utf8').includes(readFileSync(`${ROOT}examples/consumer/consumer.ts`, 'utf8')),
  )
})

t.test(
  '10,000 messages, each delivered three times to two consumers that are killed at random',
  POSTGRES,
  async (t) => {
    const env = { PATH: process.env.PATH, DATABASE_URL: await emptyDatabase() }
    const random = seededRandom('deliveries')
    // The three deliveries are next to each other, so that the two consumers race for them.
    const queue = Array.from({ length: 3 * MESSAGES }, (_, index) => MESSAGES - Math.floor(index / 3))
    const moves = new Map(queue.map((number) => [number, new Set()]))
    let kills = 0

    await times(2, async () => {
      while (queue.length > 0) {
        const consumer = spawn(process.execPath, ['examples/consumer/consumer.ts'], {
          cwd: ROOT,
          env,
          stdio: ['pipe', 'pipe', 'inherit'],
        })
        consumer.stdin.on('error', () => {})
        let delivered
        function deliver() {
          delivered = queue.pop()
          if (!delivered) return consumer.stdin.end()
          consumer.stdin.write(`${JSON.stringify({ id: `m${delivered}`, sku: 'mug', quantity: delivered })}\n`)
        }
        let lifetime = 200 + random.below(2000)
        deliver()
        for await (const acknowledgement of createInterface({ input: consumer.stdout })) {
          moves.get(delivered).add(Number(/move (\d+)/.exec(acknowledgement)[1]))
          deliver()
          if (--lifetime === 0) setTimeout(() => consumer.kill('SIGKILL') && kills++, random.below(10))
        }
        if (lifetime > 0 && delivered) throw new Error('The consumer ended by itself')
        if (delivered) queue.push(delivered)
      }
    })

    const rows = await sql(env.DATABASE_URL, 'SELECT id, -quantity AS number FROM stock_moves ORDER BY number')
    t.ok(kills >= 10, `${kills} kills`)
    t.equal(rows.length, MESSAGES)
    t.strictSame(
      rows.filter(({ id, number }, index) => number !== index + 1 || [...moves.get(number)].join() !== String(id)),
      [],
    )
  },
)
