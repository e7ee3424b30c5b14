import type { Pool } from 'pg'
import { KeyHeld } from '../idempotency/store.js'
import { timeLeft } from '../postgres/connection.js'
import { DatabaseUnavailable, isLockTimeout } from '../postgres/errors.js'
import { createOrders, type CreateRequest, type CreateResult } from './repository.js'

const LARGEST_BATCH = 256
/** Long enough for another replica's batch to commit, and short enough not to hold up other keys. */
const BATCH_LOCK_WAIT_MS = 100
const ASIDE_LOCK_WAIT_MS = 2
/** A batch has the deadline of its oldest request, so one that is nearly due must not join it. */
const LEAST_TIME_LEFT_MS = 1000

interface Entry extends CreateRequest {
  resolve: (result: CreateResult) => void
  reject: (error: unknown) => void
}

/** Replicas take their keys' locks in one order, so they cannot deadlock. */
const byTenantAndKey = (a: Entry, b: Entry): number =>
  (a.tenant === b.tenant ? a.key < b.key : a.tenant < b.tenant) ? -1 : 1

/**
 * Lets concurrent creates share a statement and a commit. One batch is in flight, and what arrives
 * meanwhile is the next. There is no timer, so a lone request does not wait.
 */
export class CreateQueue {
  #waiting: Entry[] = []
  #busy = false

  constructor(
    private readonly pool: Pool,
    private readonly onBatch: (size: number) => void,
  ) {}

  get depth(): number {
    return this.#waiting.length
  }

  add(request: CreateRequest): Promise<CreateResult> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ ...request, resolve, reject })
      if (this.#busy) return
      this.#busy = true
      setImmediate(() => this.#sendNext())
    })
  }

  /** For a request whose key is contended: it goes alone, and holds up no batch. */
  addAside(request: CreateRequest): Promise<CreateResult> {
    return new Promise((resolve, reject) => this.#send([{ ...request, resolve, reject }], ASIDE_LOCK_WAIT_MS))
  }

  #sendNext(): void {
    while (this.#waiting[0] && timeLeft(this.#waiting[0].deadline) < LEAST_TIME_LEFT_MS) {
      this.#waiting.shift()?.reject(new DatabaseUnavailable(new Error('The deadline passed in the queue')))
    }
    const batch = this.#waiting.splice(0, LARGEST_BATCH)
    this.#busy = batch.length > 0
    if (!this.#busy) return
    this.onBatch(batch.length)
    this.#send(batch.sort(byTenantAndKey), BATCH_LOCK_WAIT_MS, () => this.#sendNext())
  }

  #send(entries: Entry[], lockWaitMs: number, onDone?: () => void): void {
    createOrders(this.pool, entries, lockWaitMs).then(
      (results) => {
        // Postgres starts on the next batch before this one is answered, so both cores work.
        onDone?.()
        setImmediate(() => entries.forEach((entry, index) => entry.resolve(results[index])))
      },
      (error: unknown) => {
        onDone?.()
        this.#isolate(entries, error)
      },
    )
  }

  /** A failed statement stored nothing. Halving it finds the request at fault, and only that one fails. */
  #isolate(entries: Entry[], error: unknown): void {
    if (entries.length === 1 || error instanceof DatabaseUnavailable) {
      for (const entry of entries) entry.reject(isLockTimeout(error) ? new KeyHeld() : error)
      return
    }
    const half = entries.length >> 1
    this.#send(entries.slice(0, half), ASIDE_LOCK_WAIT_MS)
    this.#send(entries.slice(half), ASIDE_LOCK_WAIT_MS)
  }
}
