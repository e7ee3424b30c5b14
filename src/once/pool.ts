import { AsyncLocalStorage } from 'node:async_hooks'
import pg, { type Pool, type PoolClient } from 'pg'
import { misuse } from './options.js'
import type { LentTransaction } from './transaction.js'

type OnConnect = (error: Error | undefined, client: PoolClient | undefined, release: (error?: Error) => void) => void

const contexts = new WeakMap<Pool, AsyncLocalStorage<LentTransaction | undefined>>()

/**
 * A `pg.Pool` whose queries join the transaction of the protected handler, or the `once` function, that makes them.
 * Everywhere else it is an ordinary pool.
 */
export class TransactionalPool extends pg.Pool {
  constructor(config?: pg.PoolConfig) {
    super(config)
    contexts.set(this, new AsyncLocalStorage())
  }

  override connect(): Promise<PoolClient>
  override connect(callback: OnConnect): void
  override connect(callback?: OnConnect): Promise<PoolClient> | void {
    const transaction = currentTransaction(this)
    if (!transaction) return callback ? super.connect(callback) : super.connect()

    const client =
      transaction.state === 'running'
        ? Promise.resolve(transaction.lendClient(true))
        : // A socket keeps the context in which it was opened, so it must not be opened in this request's.
          transaction.requireCommitted().then(() => insideTransaction(this, undefined, () => super.connect()))
    if (!callback) return client
    client.then(
      (client) => callback(undefined, client, (error) => client.release(error)),
      (error: Error) => callback(error, undefined, () => {}),
    )
  }
}

export const isTransactional = (pool: Pool): boolean => contexts.has(pool)

export const currentTransaction = (pool: Pool): LentTransaction | undefined => contexts.get(pool)?.getStore()

export function insideTransaction<Value>(
  pool: Pool,
  transaction: LentTransaction | undefined,
  work: () => Value,
): Value {
  const context = contexts.get(pool)
  return context ? context.run(transaction, work) : work()
}

/** For our own use of the pool, which needs real connections. */
export function outsideTransaction<Value>(pool: Pool, work: () => Promise<Value>): Promise<Value> {
  const outer = currentTransaction(pool)
  if (!outer) return work()
  if (outer.state !== 'running') return outer.requireCommitted().then(() => insideTransaction(pool, undefined, work))
  throw misuse('a protected handler or once() cannot run inside another on one pool: the outer one covers its writes')
}
