import t from 'tap'
import { BusyMap } from '../../src/once/busy-map.js'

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
