// The store for any function: its key is a row of `idempotency_keys`, inserted in the function's own transaction.
//
// The function starts before the transaction does, and waits at its first query until the key is locked. So what it
// does outside the database may happen more than once, but its queries commit at most once.
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Pool } from 'pg'
import { BatchQueue } from '../postgres/batch-queue.ts'
import { byDeadline, withConnection, type Connection } from '../postgres/connection.ts'
import { DatabaseUnavailable } from '../postgres/errors.ts'
import { KeyHeld } from './errors.ts'
import { beginAndClaim, findKeys, KEY_CONSTRAINTS, saveAndCommit, type Address, type Saved } from './key-table-sql.ts'
import { oncePerKey, type Committed, type KeyedWrite, type Store } from './once.ts'
import type { Isolation } from './options.ts'
import { outsideTransaction } from './pool.ts'
import { LentTransaction } from './transaction.ts'

const LARGEST_LOOKUP = 64

export interface Call extends KeyedWrite {
  /** The key's row. Without one, the function runs in a transaction and no key is stored. */
  address: Address | undefined
  isolation: Isolation | undefined
  /** The user's function. It gives what to save, or throws to roll back. */
  run: (transaction: LentTransaction<Saved>) => Promise<Saved>
  /** The latest run of that function. */
  transaction?: LentTransaction<Saved>
}

export type KeyTable = (call: Call) => Promise<Committed<Saved>>

const keyTables = new WeakMap<Pool, KeyTable>()

export const keyTableOf = (pool: Pool): KeyTable => keyTables.getOrInsertComputed(pool, newKeyTable)

/** Each call gets a transaction of its own, which opens at its function's first query. */
function newKeyTable(pool: Pool): KeyTable {
  // Lookups only read, so concurrent calls can share a round trip whatever their operation.
  const lookups = new BatchQueue<Call, Saved | undefined>({
    run: ({ items }) => findKeys(pool, addressesOf(items), Math.max(...items.map(({ deadline }) => deadline))),
    largest: LARGEST_LOOKUP,
    mostInFlight: 2,
    parts: 2,
    // Each call keeps its own deadline, in lookUp.
    timeoutMs: 0,
  })
  const lookUp = (call: Call): Promise<Saved | undefined> =>
    call.address ? byDeadline(lookups.add(call), call.deadline) : Promise.resolve(undefined)

  const write = callsOnce(async (call) => {
    // A shared lookup wakes many calls at once, and each now takes a tick of its own. An ORM that merges the reads of
    // one tick, as Prisma does, would otherwise run one call's read in another's transaction.
    await nextTurn()

    // A function that found its key held is still waiting at its first query, and need not start again.
    if (!call.transaction?.isWaiting) call.transaction = new LentTransaction(pool, call.run)
    try {
      await byDeadline(call.transaction.runUntilFirstQuery(), call.deadline)
      const [committed] = await withConnection(pool, call.deadline, (connection) => transact(pool, connection, [call]))
      if (!committed) throw new KeyHeld()
      return committed
    } catch (error) {
      if (error instanceof KeyHeld || error instanceof DatabaseUnavailable) throw error
      // The function may have failed only because a twin committed first: say, on finding the balance spent.
      const winner = await lookUp(call)
      if (winner) return { result: winner, replayed: true }
      throw error
    }
  })

  return (call) =>
    outsideTransaction(pool, () => lookUp(call).then((result) => (result ? { result, replayed: true } : write(call))))
}

/**
 * One transaction: lock the keys, run the function of each key that is new, save the keys, commit.
 * A call whose key another transaction has locked gets `undefined`. Only `batchedKeyTable` passes several calls.
 */
export async function transact(
  pool: Pool,
  connection: Connection,
  calls: Call[],
  lockWaitMs?: number,
): Promise<(Committed<Saved> | undefined)[]> {
  const addresses = calls.map(({ address }) => address)
  const claim = await beginAndClaim(pool, connection, addresses, { isolation: calls[0]?.isolation, lockWaitMs })
  const outcomes: (Committed<Saved> | undefined)[] = []
  const opened: LentTransaction<Saved>[] = []
  const results: { address: Address; saved: Saved }[] = []

  try {
    for (const [index, { address, transaction }] of calls.entries()) {
      const key = claim.keys[index]
      if (typeof key === 'object') outcomes.push({ result: key, replayed: true })
      else if (!key || !transaction) outcomes.push(undefined)
      else {
        opened.push(transaction)
        const saved = await transaction.runOn(connection, claim.isolation)
        outcomes.push({ result: saved, replayed: false })
        if (address) results.push({ address, saved })
      }
    }
    // Should a twin get past the lock, the key's insert fails with 23505, and the function's writes go with it.
    await (opened.length > 0 ? saveAndCommit(connection, claim, results) : connection.query('ROLLBACK'))
  } catch (error) {
    for (const transaction of opened) transaction.giveUp(error)
    throw error
  } finally {
    if (opened.some(({ mayLeaveSessionState }) => mayLeaveSessionState)) connection.discard()
  }
  for (const transaction of opened) transaction.markCommitted()
  return outcomes
}

/** Puts `oncePerKey` over a way to run calls, and makes sure that no function outlives its call with a live `tx`. */
export function callsOnce(findOrWrite: Store<Call, Saved>['findOrWrite']): KeyTable {
  const once = oncePerKey<Call, Saved>({ keyConstraints: KEY_CONSTRAINTS, findOrWrite })
  return (call) =>
    once(call).then(
      (committed) => {
        if (committed.replayed) call.transaction?.giveUp(new Error('Another request has committed this key.'))
        return committed
      },
      (error: unknown) => {
        call.transaction?.giveUp(error)
        throw error
      },
    )
}

const addressesOf = (calls: Call[]): Address[] => calls.map(({ address }) => address).filter((address) => !!address)
