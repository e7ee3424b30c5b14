import t from 'tap'
import { BusyMap } from '../../src/once/busy-map.ts'

t.test('an entry stays until it is deleted, however many others come and go', async (t) => {
  const map = new BusyMap<number>()
  const passing = Array.from({ length: 1000 }, (_, index) => `passing ${index}`)
  map.set('slow', 1)
  for (const key of passing) {
    map.set(key, 2)
    map.delete(key)
  }
  t.strictSame([map.get('slow'), passing.filter((key) => map.get(key))], [1, []])
  map.delete('slow')
  t.equal(map.get('slow'), undefined)
})

t.test('it moves to a new Map now and then, and the fuller it is, the more seldom', async (t) => {
  const RealMap = Map
  function movesWith(staying) {
    const map = new BusyMap<number>()
    for (let index = 0; index < staying; index++) map.set(`staying ${index}`, 1)
    let moves = 0
    globalThis.Map = new Proxy(RealMap, { construct: (_, [entries]) => (moves++, new RealMap(entries)) })
    for (let index = 0; index < 10_000; index++) map.set('passing', 2)
    globalThis.Map = RealMap
    return moves
  }
  t.strictSame({ empty: movesWith(0), full: movesWith(5000) }, { empty: 76, full: 2 })
})
