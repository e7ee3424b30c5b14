import t from 'tap'
import { FairShares } from '../../src/service/fair-shares.ts'

const CAPACITY = { requests: 1200, bodyBytes: 100, responseBytes: 100 }

/** Opens requests for `name` until one is refused. */
function fill(shares, name, holdings = []) {
  for (let holding = shares.hold(name); ; holding = shares.hold(name)) {
    if (holding.take('requests', 1)) holdings.push(holding)
    else return (holding.release(), holdings)
  }
}

t.test('one greedy holder stops at a half, and several settle at equal shares with one to spare', async (t) => {
  for (const holders of [1, 2, 5, 23]) {
    const shares = new FairShares(CAPACITY)
    const held = Array.from({ length: holders }, (_, name) => fill(shares, `${name}`))
    for (let turn = 0; turn < 1000; turn++) {
      held.forEach((holdings, name) => {
        holdings.shift()?.release()
        fill(shares, `${name}`, holdings)
      })
    }
    const share = CAPACITY.requests / (holders + 1)
    t.ok(
      held.every(({ length }) => Math.abs(length - share) <= 1),
      `${holders} hold ${held.map(({ length }) => length)}`,
    )
    t.ok(shares.hold('newcomer').take('requests', 1))
  }
})

t.test('a holding gives back all that it took, once, and takes nothing afterwards', async (t) => {
  const shares = new FairShares(CAPACITY)
  const [kept, released] = [shares.hold('a'), shares.hold('a')]
  kept.take('bodyBytes', 7)
  for (const resource of ['requests', 'bodyBytes', 'responseBytes'] as const) released.take(resource, 3)
  released.release()
  released.release()
  t.equal(released.take('bodyBytes', 1), false)
  t.strictSame(shares.total, { requests: 0, bodyBytes: 7, responseBytes: 0 })
})
