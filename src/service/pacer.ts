import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Pause } from '../postgres/limiter.js'

// About 5 ms of parsing and validation.
const BYTES_PER_TURN = 128 * 1024
// Below this, the limit on open requests keeps a turn short enough.
const SMALL_BYTES = 512

interface Caller {
  tenant: string
  socket: { destroyed: boolean }
}

interface Lane {
  spent: number
  waiting: { caller: Caller; bytes: number; start: () => void }[]
}

/**
 * Limits the bytes that each tenant may start work on in one turn of the event loop. A request needs several turns, so
 * a tenant whose large bodies made each turn long would slow every other, however few requests it had open.
 */
export class Pacer {
  readonly #lanes = new Map<string, Lane>()

  constructor(private readonly pause: Pause) {}

  /** Calls `start` at once if the tenant has bytes left in this turn, or else in a later one, in order. */
  run(caller: Caller, bytes: number, start: () => void): void {
    const { tenant, socket } = caller
    // A caller who has gone sends nothing more. Letting it go keeps the waiting to one for each open connection.
    if (socket.destroyed) return start()
    if (bytes < SMALL_BYTES && !this.#lanes.has(tenant)) return start()
    const lane = this.#lanes.get(tenant) ?? this.#openLane(tenant)
    if (lane.spent >= BYTES_PER_TURN) return void lane.waiting.push({ caller, bytes, start })
    lane.spent += bytes
    start()
  }

  #openLane(tenant: string): Lane {
    const lane: Lane = { spent: 0, waiting: [] }
    this.#lanes.set(tenant, lane)
    void nextTurn()
      .then(this.pause)
      .then(() => {
        this.#lanes.delete(tenant)
        for (const { caller, bytes, start } of lane.waiting) this.run(caller, bytes, start)
      })
    return lane
  }
}
