import { setImmediate as nextTurn } from 'node:timers/promises'
import { deadlineIn, timeLeft } from '../postgres/connection.ts'
import type { Pause } from '../postgres/limiter.ts'

// About 5 ms of parsing and validation.
const BYTES_PER_TURN = 128 * 1024
// Below this, the limit on open requests keeps a turn short enough.
const SMALL_BYTES = 512
// Before a gateway gives up on the replica, and before the replica takes the silent connection for a stalled one.
const LONGEST_WAIT_MS = 8000

interface Caller {
  tenant: string
  socket: { destroyed: boolean }
}

interface Work {
  caller: Caller
  bytes: number
  start: () => void
  deadline: number
}

interface Lane {
  spent: number
  waiting: Work[]
}

/**
 * Limits the bytes that each tenant may start work on in one turn of the event loop. A request needs several turns, so
 * a tenant whose large bodies made each turn long would slow every other, however few requests it had open.
 */
export class Pacer {
  readonly #lanes = new Map<string, Lane>()
  readonly #pause: Pause

  constructor(pause: Pause) {
    this.#pause = pause
  }

  /** Whether the tenant has used up this turn, so that its next work would have to wait. */
  isSpent(tenant: string): boolean {
    return (this.#lanes.get(tenant)?.spent ?? 0) >= BYTES_PER_TURN
  }

  /** Calls `start` at once if the tenant has bytes left in this turn, or else in a later one, in order. */
  run(caller: Caller, bytes: number, start: () => void): void {
    if (bytes < SMALL_BYTES && !this.#lanes.has(caller.tenant)) start()
    else this.#startOrQueue({ caller, bytes, start, deadline: deadlineIn(LONGEST_WAIT_MS) })
  }

  #startOrQueue(work: Work): void {
    const { caller, bytes, start, deadline } = work
    // A caller who has gone is let go too, so that no more requests can be waiting than there are open connections.
    if (timeLeft(deadline) <= 0 || caller.socket.destroyed) return start()
    const lane = this.#lanes.get(caller.tenant) ?? this.#openLane(caller.tenant)
    if (this.isSpent(caller.tenant)) return void lane.waiting.push(work)
    lane.spent += bytes
    start()
  }

  #openLane(tenant: string): Lane {
    const lane: Lane = { spent: 0, waiting: [] }
    this.#lanes.set(tenant, lane)
    void nextTurn()
      .then(this.#pause)
      .then(() => {
        this.#lanes.delete(tenant)
        for (const work of lane.waiting) this.#startOrQueue(work)
      })
    return lane
  }
}
