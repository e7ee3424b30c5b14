import { AsyncLocalStorage } from 'node:async_hooks'
import { promisify } from 'node:util'
import pg, { type Pool, type PoolClient } from 'pg'
import { misuse } from './options.ts'
import { splitAtTransactionControl } from './transaction-control.ts'
import type { LentTransaction } from './transaction.ts'

type OnConnect = (error: Error | undefined, client: PoolClient | undefined, release: (error?: Error) => void) => void

type Query = (...args: unknown[]) => unknown

const textOf = (query: unknown): string => (typeof query === 'string' ? query : ((query as pg.QueryConfig).text ?? ''))

const contexts = new WeakMap<Pool, AsyncLocalStorage<LentTransaction | undefined>>()

/**
 * A `pg.Pool` whose queries join the transaction of the protected handler, or the `once` function, that makes them.
 * Everywhere else it is an ordinary pool.
 */
export class TransactionalPool extends pg.Pool {
  constructor(config?: pg.PoolConfig) {
    super(config)
    contexts.set(this, new AsyncLocalStorage())
    // The inherited method checks a client out for each query, which costs as much as a short one. Only SQL that controls
    // a transaction needs that, since on a shared client its rollback could undo another caller's work unseen.
    const query = this.query.bind(this) as Query
    this.query = ((...args: unknown[]) => {
      const transaction = currentTransaction(this)
      return transaction?.state === 'running' && !splitAtTransactionControl(textOf(args[0]))
        ? (transaction.poolClient as { query: Query }).query(...args)
        : query(...args)
    }) as Pool['query']
    this.on('connect', (client) => refuseInsideTransactions(this, client))
  }

  override connect(): Promise<PoolClient>
  override connect(callback: OnConnect): void
  override connect(callback?: OnConnect): Promise<PoolClient> | void {
    const transaction = currentTransaction(this)
    if (!transaction && callback) return this.#checkOut(callback)

    const client =
      transaction?.state === 'running'
        ? Promise.resolve(transaction.lendClient(true))
        : Promise.resolve(transaction?.requireCommitted()).then(
            () => promisify(this.#checkOut.bind(this))() as Promise<PoolClient>,
          )
    if (!callback) return client
    client.then(
      (client) => callback(undefined, client, (error) => client.release(error)),
      (error: Error) => callback(error, undefined, () => {}),
    )
  }

  /**
   * A checkout or a release may open a socket, which keeps its async context for good, or call back the next in line.
   * So neither may happen in a request's context.
   */
  #checkOut(callback: OnConnect): void {
    const outside = (work: () => void): void => insideTransaction(this, undefined, work)
    outside(() =>
      super.connect((error, client, release) => {
        const releaseOutside = (reason?: Error | boolean): void => outside(() => release(reason))
        if (client) client.release = releaseOutside
        callback(error, client, releaseOutside)
      }),
    )
  }
}

/** A client that was checked out earlier, as by a hook, has a connection of its own, which would commit apart from the key. */
function refuseInsideTransactions(pool: Pool, client: PoolClient): void {
  const query = client.query.bind(client) as Query
  client.query = ((...args: unknown[]) => {
    const transaction = currentTransaction(pool)
    if (!transaction || transaction.state === 'committed') return query(...args)
    transaction.fail(
      misuse(
        'this client was checked out before the handler began, so it is outside the transaction: connect inside the handler',
      ),
    )
    // `tx` now refuses the query, in whichever of pg's many forms it was made.
    return (transaction.tx as { query: Query }).query(...args)
  }) as PoolClient['query']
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
