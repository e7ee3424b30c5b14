import { EventEmitter } from 'node:events'
import pg, { type Pool, type PoolClient, type QueryConfig, type QueryResult, type Submittable } from 'pg'
import type { Connection } from '../postgres/connection.ts'
import type { LentTransaction } from './transaction.ts'
import { splitAtTransactionControl, type Statement } from './transaction-control.ts'

type Callback = (error: unknown, result?: unknown) => void
type Query = string | (QueryConfig & { callback?: Callback })
type Cursor = Submittable & { text?: string; callback?: Callback; handleError: (error: unknown) => void }

const ignore = (): void => {}

/** A `pg` client whose queries run in a lent transaction, and whose own transactions are savepoints in that one. */
export class LentClient extends EventEmitter {
  /** Resolves when every query so far has ended. */
  idle: Promise<unknown> = Promise.resolve()

  readonly #transaction: LentTransaction
  readonly #pool: Pool | undefined
  #release: 'none' | 'clean' | 'destroy' = 'none'
  #pending = 0
  readonly #countEnded = (): number => this.#pending--
  #afterCommit: Promise<PoolClient> | undefined
  readonly #forwardError = (error: Error): boolean => this.emit('error', error)

  /** A client that a `TransactionalPool` gave out has that `pool`. The function's own `tx` has none. */
  constructor(transaction: LentTransaction, pool: Pool | undefined) {
    super()
    this.#transaction = transaction
    this.#pool = pool
  }

  get isPooled(): boolean {
    return this.#pool !== undefined
  }

  /** The function's own `tx` needs no release. */
  get isCleanlyReleased(): boolean {
    return !this.#pool || (this.#release === 'clean' && !this.#afterCommit)
  }

  query(query: Query | Cursor, values?: unknown[] | Callback, callback?: Callback): unknown {
    if (typeof values === 'function') [values, callback] = [undefined, values]
    if (typeof query === 'object' && 'submit' in query)
      return this.#submit(Object.assign(query, callback && { callback }))
    if (typeof query === 'object' && query.callback)
      [query, callback] = [{ ...query, callback: undefined }, query.callback]

    const result =
      this.#transaction.state === 'running'
        ? this.#queue(() => this.#send(query, values))
        : this.#late().then((client) => client.query(query, values))
    if (!callback) return result
    // A promise calls back in the caller's own async context, where a pooled socket would call back in another's.
    void result.then((value) => callback(null, value), callback)
    return undefined
  }

  release(error?: Error | boolean): void {
    this.#release = error ? 'destroy' : 'clean'
    // Nothing can end its inner transaction now, and others may be waiting for their turn behind that.
    if (this.#pool) void this.idle.then(() => this.#transaction.savepoints.onRelease(this))
    void this.#afterCommit?.then((client) => client.off('error', this.#forwardError).release(error), ignore)
  }

  connect(): Promise<this> {
    return Promise.resolve(this)
  }

  /** Some libraries close a client that they are done with. This one's connection is not theirs to close. */
  end(callback?: () => void): Promise<void> {
    return Promise.resolve().then(callback)
  }

  #queue<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.#pending++ === 0 ? step() : this.idle.then(step)
    this.idle = result.then(this.#countEnded, this.#countEnded)
    return result
  }

  #send(query: Query, values: unknown[] | undefined): Promise<QueryResult | QueryResult[]> {
    const { savepoints } = this.#transaction
    const text = typeof query === 'string' ? query : (query.text ?? '')
    const statements = splitAtTransactionControl(text)
    if (!statements)
      return savepoints.work(
        this,
        text,
        (connection) => connection.query(query, values),
        values ?? (query as QueryConfig).values,
      )

    return this.#sendEach(statements)
  }

  async #sendEach(statements: Statement[]): Promise<QueryResult | QueryResult[]> {
    const results: QueryResult[] = []
    for (const statement of statements) results.push(await this.#transaction.savepoints.control(this, statement))
    return results.length === 1 ? (results[0] as QueryResult) : results
  }

  #submit(cursor: Cursor): Cursor {
    const { text = '' } = cursor
    const submit = (connection: Connection): Promise<void> => {
      if (!splitAtTransactionControl(text)) return Promise.resolve(connection.submit(cursor))
      throw this.#transaction.fail(new Error('Send BEGIN, COMMIT and ROLLBACK as plain text, not as query objects.'))
    }
    const submitted =
      this.#transaction.state === 'running'
        ? this.#queue(() => this.#transaction.savepoints.work(this, text, submit))
        : this.#late().then((client) => void client.query(cursor))
    submitted.catch((error: unknown) => cursor.handleError(error))
    return cursor
  }

  /** A background task may hold a pooled client past the commit. From then on it gets a real one. */
  async #late(): Promise<PoolClient> {
    if (this.#transaction.state === 'given up') throw this.#transaction.refusal()
    const pool = this.#pool
    if (!pool) throw new Error('tx was used after its function returned. Await every query.')
    if (this.#release !== 'none') throw new Error('This client was used after it had been released.')
    // The caller may be in any context. In this transaction's, the pool waits for the commit.
    return (this.#afterCommit ??= this.#transaction
      .enter(() => pool.connect())
      .then((client) => client.on('error', this.#forwardError)))
  }
}

// Constructing a real client would open a socket object for each request. This gives `instanceof` and the escaping methods.
Object.setPrototypeOf(LentClient.prototype, pg.Client.prototype)
