import { setTimeout as sleep } from 'node:timers/promises'
import { Problem, RETRY_ADVICE } from '../http/problem.js'
import { deadlineIn, timeLeft } from '../postgres/connection.js'
import { DatabaseUnavailable, isLockTimeout, isTransient, isUniqueViolation } from '../postgres/errors.js'
import { BusyMap } from './busy-map.js'
import { KeyHeld, type Job, type Result, type Storage } from './store.js'

const KEY_WAIT_MS = 5000
const LONGEST_BACKOFF_MS = 200
const PAUSE_PER_WAITER_MS = 4

const conflict = (): Problem =>
  new Problem('conflict', `Another transaction still holds this key, or what the request must write. ${RETRY_ADVICE}`)

/** Gives each request its key's one result, whoever else is using that key at the same time. */
export class Settler<Input> {
  /** Writes in progress. An entry goes as soon as its write ends, so nothing is cached. */
  readonly #running = new BusyMap<Promise<Result<Input> | undefined>>()
  readonly #storage: Storage<Input>
  #pausing = 0

  constructor(storage: Storage<Input>) {
    this.#storage = storage
  }

  /** There is no result only for a job without input whose key is new. */
  async settle(job: Job<Input>): Promise<Result<Input> | undefined> {
    const id = `${job.tenant}\0${job.path}\0${job.key}`
    const patience = Math.min(deadlineIn(KEY_WAIT_MS), job.deadline)

    let isRetry = false
    // Within a process, retries wait for the first request without taking a connection.
    for (let first = this.#running.get(id); first; first = this.#running.get(id)) {
      const result = await follow(first, patience)
      if (result && result.kind !== 'declined') return { ...result, kind: 'found' }
      isRetry = true
    }

    const running = this.#race(job, patience, isRetry)
    if (job.input === undefined) return running
    this.#running.set(id, running)
    try {
      return await running
    } finally {
      this.#running.delete(id)
    }
  }

  /** Between processes, Postgres decides: the loser gets 23505, and its next try finds the winner's result. */
  async #race(job: Job<Input>, patience: number, isRetry: boolean): Promise<Result<Input> | undefined> {
    for (let failures = 0; ; failures++) {
      try {
        return await this.#storage.findOrWrite(job, isRetry || failures > 0)
      } catch (error) {
        if (this.#isContention(error)) {
          if (timeLeft(patience) <= 0) throw conflict()
        } else if (!isTransient(error)) throw error
        if (timeLeft(job.deadline) <= 0) throw new DatabaseUnavailable(error)
        await this.#pause(failures, isLockTimeout(error), patience)
      }
    }
  }

  /** A try that waits for a lock holds a connection. So a crowd of those slows down, or it would fill the pool. */
  async #pause(failures: number, metLock: boolean, patience: number): Promise<void> {
    const backoff = Math.min(2 ** (failures + 1), LONGEST_BACKOFF_MS)
    const crowding = metLock ? Math.min(this.#pausing * PAUSE_PER_WAITER_MS, timeLeft(patience)) : 0
    this.#pausing++
    await sleep((backoff + crowding) * (0.5 + Math.random() / 2))
    this.#pausing--
  }

  #isContention(error: unknown): boolean {
    return isUniqueViolation(error, this.#storage.keyConstraint) || isLockTimeout(error) || error instanceof KeyHeld
  }
}

/** Waits for another request's write. If that fails for reasons of its own, the key is free: `undefined`. */
function follow<Value>(first: Promise<Value>, patience: number): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(conflict()), timeLeft(patience))
    void first
      .then(resolve, (error) => (error instanceof DatabaseUnavailable ? reject(error) : resolve(undefined)))
      .then(() => clearTimeout(timer))
  })
}
