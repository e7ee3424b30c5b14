// The guarantee, for any store: a key's write commits at most once, and a retry gets that write's result.
//
// A store commits the key and the write together, so a crash leaves both or neither. Of two racing writes Postgres lets
// only one commit: the other fails with a unique violation (23505), or finds its row already changed. This file adds
// what the loser does: it waits, and asks again. If that takes too long, it is told `Conflict` and may retry later.
import { setTimeout as sleep } from 'node:timers/promises'
import { deadlineIn, timeLeft } from '../postgres/connection.ts'
import { DatabaseUnavailable, isLockTimeout, isTransient, isUniqueViolation } from '../postgres/errors.ts'
import { BusyMap } from './busy-map.ts'
import { Conflict, KeyHeld } from './errors.ts'

const KEY_WAIT_MS = 5000
const BRIEF_WAIT_MS = 250
const LONGEST_BACKOFF_MS = 200
const PAUSE_PER_WAITER_MS = 4

export interface KeyedWrite {
  /** The key with everything that scopes it. Two writes are retries of each other when this is equal. */
  identity: string
  deadline: number
}

export interface Committed<Result> {
  result: Result
  /** An earlier request committed it. */
  replayed: boolean
}

export interface Store<Write extends KeyedWrite, Result> {
  /** The unique constraints whose violation means that another request has won the key. */
  keyConstraints: string[]
  /** Whether a key's result can change once it is committed, as an order does when it is redacted. */
  resultsCanChange?: boolean
  /**
   * Finds the key's result, or else commits the write together with its key. If it throws, this write stored nothing,
   * except that after `DatabaseUnavailable` the commit's answer may just have been lost.
   *
   * A write that follows a failure or a long wait must run `alone`, outside any batch, so that it passes neither its
   * trouble nor its short deadline on to others.
   */
  findOrWrite: (write: Write, alone: boolean) => Promise<Committed<Result>>
}

/** Returns the function that gives each write its key's one result, whoever else is using that key. */
export function oncePerKey<Write extends KeyedWrite, Result>(
  store: Store<Write, Result>,
): (write: Write) => Promise<Committed<Result>> {
  // An entry goes as soon as its write ends, so this is no cache. It only spares connections: Postgres alone decides.
  const running = new BusyMap<Promise<Committed<Result>>>()

  return async (write) => {
    const waitUntil = Math.min(deadlineIn(KEY_WAIT_MS), write.deadline)
    let hasWaited = false
    let alone = false

    // 1. If this process is already writing the key, wait for that write. It began before we came, so if results can
    // change, its result may be stale. One of the waiters then makes another try, which the rest can share.
    for (let first = running.get(write.identity); first; first = running.get(write.identity)) {
      const committed = await waitFor(first, waitUntil)
      if (committed && (hasWaited || !store.resultsCanChange)) return { result: committed.result, replayed: true }
      hasWaited = true
      alone = !committed || timeLeft(waitUntil) < KEY_WAIT_MS - BRIEF_WAIT_MS
    }

    // 2. Write. If another process wins the key meanwhile, our commit fails with 23505, and the next try finds theirs.
    const writing = retry((isRetry) => store.findOrWrite(write, alone || isRetry), {
      isContention: (error) =>
        isUniqueViolation(error, store.keyConstraints) || isLockTimeout(error) || error instanceof KeyHeld,
      waitUntil,
      deadline: write.deadline,
    })
    running.set(write.identity, writing)
    try {
      return await writing
    } finally {
      running.delete(write.identity)
    }
  }
}

/** If the other write fails for a reason of its own, its key is still free, and this gives `undefined`. */
function waitFor<Value>(other: Promise<Value>, waitUntil: number): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Conflict()), timeLeft(waitUntil))
    void other
      .then(resolve, (error) => (error instanceof DatabaseUnavailable ? reject(error) : resolve(undefined)))
      .then(() => clearTimeout(timer))
  })
}

interface RetryRule {
  /** Whether the try lost to another transaction. That is retried until `waitUntil`, and is then a `Conflict`. */
  isContention: (error: unknown) => boolean
  waitUntil: number
  /** A deadlock or a serialization failure is retried until this. */
  deadline: number
}

let pausedTries = 0

/** Repeats a try that Postgres has rolled back. No connection is held during the pauses. */
async function retry<Value>(attempt: (isRetry: boolean) => Promise<Value>, rule: RetryRule): Promise<Value> {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(failures > 0)
    } catch (error) {
      if (rule.isContention(error)) {
        if (timeLeft(rule.waitUntil) <= 0) throw new Conflict(error)
      } else if (!isTransient(error)) throw error

      const backoff = Math.min(2 ** (failures + 1), LONGEST_BACKOFF_MS)
      // Each try holds a connection while it waits for a lock, so a crowd of them must slow down or fill the pool.
      const crowding = isLockTimeout(error) ? Math.min(pausedTries * PAUSE_PER_WAITER_MS, timeLeft(rule.waitUntil)) : 0
      pausedTries++
      await sleep((backoff + crowding) * (0.5 + Math.random() / 2))
      pausedTries--
      if (timeLeft(rule.deadline) <= 0)
        throw rule.isContention(error) ? new Conflict(error) : new DatabaseUnavailable(error)
    }
  }
}
