import type { Pool, PoolClient } from 'pg'
import type { Connection } from '../postgres/connection.ts'
import { isAbortedTransaction, isTransient } from '../postgres/errors.ts'
import { LentClient } from './lent-client.ts'
import type { Isolation } from './options.ts'
import { insideTransaction } from './pool.ts'
import { Savepoints } from './savepoints.ts'

/** A function's share of the transaction that will also save its key. It is a `pg` client. */
export type Transaction = PoolClient

/**
 * One run of a user's function, and the transaction that is lent to it. The function may start before there is a
 * connection: its queries then wait for one.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- most of its users never see the result
export class LentTransaction<Result = any> {
  /** `ending`: the function has returned, and the commit is on its way. */
  state: 'running' | 'ending' | 'committed' | 'given up' = 'running'
  isolation: Isolation | undefined
  readonly savepoints = new Savepoints(this)

  readonly #pool: Pool
  readonly #run: (transaction: LentTransaction<Result>) => Promise<Result>
  readonly #checkSql: ((sql: string) => void) | undefined
  readonly #clients: LentClient[] = []
  readonly #opened = Promise.withResolvers<void>()
  #statements: Promise<unknown> = this.#opened.promise
  #tx: Transaction | undefined
  #poolClient: PoolClient | undefined
  #connection: Connection | undefined
  #result: Promise<Result> | undefined
  #onFirstQuery: (() => void) | undefined
  #onEnd: (() => void)[] = []
  #failure: { error: unknown } | undefined
  #transientError: unknown
  #hasRefusedQuery = false
  #hasSettled = false
  #aborter: AbortController | undefined

  constructor(
    pool: Pool,
    run: (transaction: LentTransaction<Result>) => Promise<Result>,
    checkSql?: (sql: string) => void,
  ) {
    this.#pool = pool
    this.#run = run
    this.#checkSql = checkSql
  }

  get tx(): Transaction {
    return (this.#tx ??= this.lendClient(false))
  }

  /** Carries the queries that are made on the pool itself. It is not `tx`, so that `tx` cannot roll back over them. */
  get poolClient(): PoolClient {
    return (this.#poolClient ??= this.lendClient(false))
  }

  /** The function has yet to be given a connection, and may still get one. */
  get isWaiting(): boolean {
    return !this.#connection && this.state !== 'given up'
  }

  /**
   * A setting or a lock can outlast the transaction. The function may have meant to clear it, with a query that was
   * refused or has yet to come, or by having its client destroyed.
   */
  get mayLeaveSessionState(): boolean {
    return !this.#hasSettled || this.#hasRefusedQuery || this.#clients.some((client) => !client.isCleanlyReleased)
  }

  get signal(): AbortSignal {
    this.#aborter ??= new AbortController()
    if (this.state === 'given up') this.#aborter.abort(this.#failure?.error)
    return this.#aborter.signal
  }

  /** Starts the function, and resolves when it needs a connection: for a query, or to save its result. */
  runUntilFirstQuery(): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#result) return resolve(undefined)
      this.#onFirstQuery = () => resolve(undefined)
      this.#start().then(resolve, reject)
    })
  }

  /** Gives the function a connection that is inside a transaction, and resolves to its result once that may commit. */
  async runOn(connection: Connection, isolation: Isolation): Promise<Result> {
    if (this.state === 'given up') throw this.#failure?.error
    this.#connection = connection
    this.isolation = isolation
    this.#opened.resolve()
    const result = await Promise.race([this.#start(), connection.lost])
    // Queries that the function did not await are part of its work too.
    for (const client of this.#clients) await client.idle
    this.savepoints.requireEnded()
    if (this.#failure) throw this.#failure.error
    return result
  }

  #start(): Promise<Result> {
    return (this.#result ??= this.#run(this).then(
      (result) => {
        this.#hasSettled = true
        if (this.state === 'running') this.state = 'ending'
        return result
      },
      (error: unknown) => {
        this.#hasSettled = true
        // An ORM or the function may have turned a deadlock into an error of its own, but it can still run again.
        this.giveUp(this.#transientError ?? error)
        throw this.#failure?.error
      },
    ))
  }

  /** Calls `work` so that queries on a `TransactionalPool`, from it and from all that it starts, join this transaction. */
  enter<Value>(work: () => Value): Value {
    return insideTransaction(this.#pool, this, work)
  }

  lendClient(isPooled: boolean): PoolClient {
    const client = new LentClient(this, isPooled ? this.#pool : undefined)
    this.#clients.push(client)
    return client as unknown as PoolClient
  }

  /** Runs `step` when the statements before it have ended. All lent clients share one connection. */
  inTurn<Value>(sql: string, step: (connection: Connection) => Promise<Value>): Promise<Value> {
    this.#onFirstQuery?.()
    const result = this.#statements.then(() => {
      if (this.#failure) throw this.refusal()
      try {
        this.#checkSql?.(sql)
      } catch (error) {
        throw this.fail(error)
      }
      return insideTransaction(this.#pool, undefined, () => step(this.#connection as Connection))
    })
    this.#statements = result.catch((error: unknown) => {
      if (isAbortedTransaction(error)) this.#hasRefusedQuery = true
      if (isTransient(error)) this.#transientError = error
    })
    return result
  }

  /** Makes sure that nothing commits, even if the function catches this error and goes on. */
  fail<Reason>(error: Reason): Reason {
    this.#failure ??= { error }
    this.savepoints.wakeAll()
    return error
  }

  giveUp(error: unknown): void {
    if (this.state === 'committed' || this.state === 'given up') return
    this.fail(error)
    this.#end('given up')
    this.#opened.resolve()
    this.#aborter?.abort(this.#failure?.error)
  }

  markCommitted(): void {
    this.#end('committed')
  }

  #end(state: 'committed' | 'given up'): void {
    this.state = state
    for (const listener of this.#onEnd.splice(0)) listener()
  }

  /** For a query that comes after the function has returned. It may go on only if the transaction commits. */
  async requireCommitted(): Promise<void> {
    if (this.state === 'ending') await new Promise<void>((resolve) => this.#onEnd.push(resolve))
    if (this.state !== 'committed') throw this.refusal()
  }

  refusal(): Error {
    this.#hasRefusedQuery = true
    const { error } = this.#failure ?? {}
    const reason = error instanceof Error ? ` ${error.message}` : ''
    return new Error(`The transaction was given up, and this query would commit without it.${reason}`)
  }
}
