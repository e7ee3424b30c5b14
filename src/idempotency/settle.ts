import { setTimeout as sleep } from 'node:timers/promises'
import { Problem, RETRY_ADVICE } from '../http/problem.js'
import { timeLeft } from '../postgres/connection.js'
import { DatabaseUnavailable, isTransient, isUniqueViolation } from '../postgres/errors.js'
import { KeyHeld, type Call, type KeyStore, type Result } from './store.js'

const KEY_WAIT_MS = 5000
const LONGEST_PAUSE_MS = 200

const conflict = (): Problem =>
  new Problem('conflict', `Another request with this key is still running. ${RETRY_ADVICE}`)

/** Gives each call its key's one result, whoever else is using that key at the same time. */
export class Settler<Input> {
  /** Writes in progress. An entry goes as soon as its write ends, so nothing is cached. */
  readonly #running = new Map<string, Promise<Result<Input>>>()
  readonly #store: KeyStore<Input>

  constructor(store: KeyStore<Input>) {
    this.#store = store
  }

  /** Invalid input is raised only once the key is known to be new. */
  async settle(call: Call, input: Input | Problem): Promise<Result<Input>> {
    const id = `${call.tenant}\0${call.path}\0${call.key}`
    const patience = Math.min(call.deadline - this.#store.timeoutMs + KEY_WAIT_MS, call.deadline)

    // Within a process, retries wait for the first request without taking a connection.
    for (let first = this.#running.get(id); first; first = this.#running.get(id)) {
      const result = await follow(first, patience)
      if (result && result.kind !== 'declined') return { ...result, kind: 'found' }
    }

    if (input instanceof Problem) {
      const saved = await this.#retrying(patience, () => this.#store.find(call))
      if (!saved) throw input
      return { ...saved, kind: 'found' }
    }

    const writing = this.#retrying(patience, (isRetry) => this.#store.write(call, input, isRetry))
    this.#running.set(id, writing)
    try {
      return await writing
    } finally {
      this.#running.delete(id)
    }
  }

  /** Between processes, Postgres decides: the loser gets 23505, and its next try finds the winner's result. */
  async #retrying<Value>(patience: number, attempt: (isRetry: boolean) => Promise<Value>): Promise<Value> {
    for (let failures = 0; ; failures++) {
      try {
        return await attempt(failures > 0)
      } catch (error) {
        const raced = isUniqueViolation(error, this.#store.keyConstraint) || error instanceof KeyHeld
        if (!raced && !isTransient(error)) throw error
        if (timeLeft(patience) <= 0) throw raced ? conflict() : new DatabaseUnavailable(error)
        await sleep(Math.min(2 ** (failures + 1), LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2))
      }
    }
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
