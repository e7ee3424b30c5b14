import { timeLeft } from './connection.ts'
import { deadlinePassed } from './errors.ts'

/** Gives a promise for as long as no new work should start. */
export type Pause = () => Promise<void> | undefined

/** Runs a limited number of jobs at once. Tenants that wait take turns, so one tenant's backlog delays only itself. */
export class Limiter {
  #free: number
  readonly #pause: Pause | undefined
  /** The tenant whose turn is next comes first, and so does each tenant's oldest job. */
  readonly #waiting = new Map<string, Set<() => void>>()

  constructor(places: number, pause?: Pause) {
    this.#free = places
    this.#pause = pause
  }

  /** Rejects with `DatabaseUnavailable`, and never starts `job`, if no place comes free before `deadline`. */
  async run<Result>(tenant: string, deadline: number, job: () => Promise<Result>): Promise<Result> {
    if (this.#free > 0) this.#free--
    else await this.#waitForPlace(tenant, deadline)
    try {
      const paused = this.#pause?.()
      if (paused) await paused
      return await job()
    } finally {
      this.#passPlaceOn()
    }
  }

  #waitForPlace(tenant: string, deadline: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const queue = this.#waiting.getOrInsertComputed(tenant, () => new Set())
      const leaveQueue = (): void => {
        clearTimeout(timer)
        queue.delete(start)
        if (queue.size === 0) this.#waiting.delete(tenant)
      }
      const start = (): void => {
        leaveQueue()
        resolve()
      }
      const timer = setTimeout(() => {
        leaveQueue()
        reject(deadlinePassed())
      }, timeLeft(deadline))
      queue.add(start)
    })
  }

  #passPlaceOn(): void {
    const [next] = this.#waiting
    if (!next) return void this.#free++
    const [tenant, queue] = next
    // A Map keeps the order of insertion, so this sends the tenant to the back.
    this.#waiting.delete(tenant)
    this.#waiting.set(tenant, queue)
    const [start] = queue
    start?.()
  }
}
