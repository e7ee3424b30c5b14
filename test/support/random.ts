import { createHash } from 'node:crypto'

/** The same seed gives the same choices. */
export function seededRandom(seed) {
  let drawn = 0
  const fraction = () => createHash('md5').update(`${seed} ${drawn++}`).digest().readUInt32BE() / 2 ** 32
  const below = (limit) => Math.floor(fraction() * limit)
  return {
    below,
    chance: (probability) => fraction() < probability,
    pick: (choices) => choices[below(choices.length)],
    shuffle: (items) =>
      items
        .map((item) => [fraction(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  }
}
