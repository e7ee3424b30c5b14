import type { QueryResult } from 'pg'
import type { Connection } from '../postgres/connection.ts'
import { isAbortedTransaction } from '../postgres/errors.ts'
import type { LentClient } from './lent-client.ts'
import { LocalSettings, localSettingsIn } from './local-settings.ts'
import { ISOLATIONS } from './options.ts'
import type { LentTransaction } from './transaction.ts'
import type { Statement } from './transaction-control.ts'

interface Savepoint {
  name: string | undefined
  /** Undefined once its inner transaction has ended or its client is released. Postgres may still have to keep it. */
  owner: LentClient | undefined
  /** The clients whose work a rollback to here would undo, apart from that under later savepoints. */
  workers: Set<LentClient>
  /** Its owner may only read, until this is released or rolled back to. */
  isReadOnly?: boolean
  /** Present while this stands for an open inner transaction. */
  open?: { settings: LocalSettings; wakeNext: () => void }
}

const ONE_CLIENT =
  'Begin and end a transaction on one client, from pool.connect(): each pool.query() has a client of its own.'
const STRAY_SETTING =
  'An inner transaction called set_config with a computed name, so that setting would pass to a query outside it. ' +
  'Give the name as a literal or a parameter.'

const emptyResult = (command: string): QueryResult => ({ command, rowCount: null, oid: 0, rows: [], fields: [] })

/** Only the end of a savepoint makes a transaction writable again, and another client's query may be the next. */
async function readOnly<Result>(
  connection: Connection,
  step: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  await connection.query('SAVEPOINT idempotency_read; SET TRANSACTION READ ONLY')
  try {
    return await step(connection)
  } finally {
    // After an SQL error, which the query reports itself, the rollback that must follow ends the savepoint.
    await connection.query('RELEASE idempotency_read').catch((error: unknown) => {
      if (!isAbortedTransaction(error)) throw error
    })
  }
}

/**
 * Turns the transactions that lent clients open into savepoints. Each client believes that it has a connection to
 * itself, so this also watches for a rollback that would undo another's work, and then fails the whole transaction.
 */
export class Savepoints {
  readonly #transaction: LentTransaction
  readonly #stack: Savepoint[] = []
  /** The queue of inner transactions whose current one is just now being opened. */
  #opening: { last: Promise<void> } | undefined
  #opened = 0
  /** The settings of the inner transaction that sent the latest query, if one did. */
  #inForce: LocalSettings | undefined
  /** An inner transaction has left a setting behind, which no other query may run under. */
  #hasStraySetting = false

  constructor(transaction: LentTransaction) {
    this.#transaction = transaction
  }

  work<Result>(
    client: LentClient,
    sql: string,
    step: (connection: Connection) => Promise<Result>,
    values?: unknown[],
  ): Promise<Result> {
    return this.#transaction.inTurn(sql, (connection) => {
      this.#stack.at(-1)?.workers.add(client)
      const settings = this.#settingsOf(client)
      const isReadOnly = this.#stack.some(({ owner, isReadOnly }) => isReadOnly && owner === client)
      if (!settings && !isReadOnly && !this.#inForce && !this.#hasStraySetting) return step(connection)
      return this.#enforce(settings, connection).then(async () => {
        if (this.#hasStraySetting) throw this.#fail(STRAY_SETTING)
        await settings?.remember(connection, localSettingsIn(sql, values))
        return isReadOnly ? readOnly(connection, step) : step(connection)
      })
    })
  }

  /** Each query runs under its own inner transaction's settings and no other's, as it would on its own connection. */
  async #enforce(settings: LocalSettings | undefined, connection: Connection): Promise<void> {
    if (settings === this.#inForce) return
    if (this.#inForce?.hasUnknown) this.#hasStraySetting = true
    await this.#inForce?.leave(connection)
    this.#inForce = undefined
    await settings?.enter(connection)
    this.#inForce = settings
  }

  async control(client: LentClient, statement: Statement): Promise<QueryResult> {
    const { sql, kind } = statement
    if (kind === 'other') return this.work(client, sql, (connection) => connection.query(sql))
    if (kind === 'unsupported') throw this.#fail(`"${sql}" cannot run inside the transaction that saves the key.`)
    if (kind === 'begin' || kind === 'setTransaction') return this.#begin(client, statement)
    return this.#transaction.inTurn(sql, (connection) =>
      kind === 'commit' || kind === 'rollback'
        ? this.#end(client, kind, connection)
        : this.#follow(client, statement, connection),
    )
  }

  /** Fails the transaction if an inner one is open: any, or else the given client's. */
  requireEnded(client?: LentClient): void {
    if (this.#stack.some(({ open, owner }) => open && (!client || owner === client))) {
      this.#fail(`An inner transaction was left open, so nothing committed. ${ONE_CLIENT}`)
    }
  }

  /** A released client can use its savepoints no more, so they need not stand in another's way. */
  onRelease(client: LentClient): void {
    this.requireEnded(client)
    this.#disown(0, client)
  }

  async #begin(client: LentClient, { kind, isolation, isReadOnly }: Statement): Promise<QueryResult> {
    // As in Postgres, a second BEGIN on one client changes nothing.
    if (kind === 'begin' && this.#innerTransactionOf(client) < 0) await this.#open(client)
    return this.#transaction.inTurn('', () => {
      const actual = this.#transaction.isolation
      if (isolation && actual && ISOLATIONS.indexOf(isolation) > ISOLATIONS.indexOf(actual)) {
        throw this.#fail(`An inner transaction asks for ${isolation}, inside ${actual}. Set isolation: '${isolation}'.`)
      }
      const latest = this.#stack.findLast(({ owner }) => owner === client)
      if (latest) latest.isReadOnly ||= isReadOnly
      else if (isReadOnly) throw this.#fail('The transaction has to save the key. To only read, use BEGIN READ ONLY.')
      return Promise.resolve(emptyResult(kind === 'begin' ? 'BEGIN' : 'SET'))
    })
  }

  /**
   * Inner transactions that begin together, as under `Promise.all`, take turns. One that begins later may be running
   * inside the open one, where waiting for that to end would deadlock, so it nests.
   */
  async #open(owner: LentClient): Promise<void> {
    const queue = this.#opening ?? { last: Promise.resolve() }
    const turn = queue.last
    const { promise: ended, resolve: wakeNext } = Promise.withResolvers<void>()
    queue.last = ended
    if (this.#opening) await turn

    this.#opening = queue
    const name = `idempotency_${++this.#opened}`
    try {
      await this.#transaction.inTurn('', async (connection) => {
        await this.#enforce(undefined, connection)
        await connection.query(`SAVEPOINT ${name}`)
        this.#stack.push({ name, owner, workers: new Set(), open: { settings: new LocalSettings(), wakeNext } })
      })
    } catch (error) {
      wakeNext()
      throw error
    } finally {
      if (this.#opening === queue) this.#opening = undefined
    }
  }

  async #end(client: LentClient, kind: 'commit' | 'rollback', connection: Connection): Promise<QueryResult> {
    const index = this.#innerTransactionOf(client)
    const savepoint = this.#stack[index]
    if (!savepoint) {
      if (client.isPooled) return emptyResult(kind.toUpperCase())
      throw this.#fail(
        `${kind.toUpperCase()} is refused. The plugin ends the transaction, as once() does. Return to commit, or throw to roll back.`,
      )
    }

    if (kind === 'rollback') {
      this.#rollBackTo(index, client)
      await connection.query(`ROLLBACK TO ${savepoint.name}`)
      this.#inForce = undefined
    }
    await this.#enforce(undefined, connection)
    // Releasing it would also release every later savepoint.
    if (!this.#isUnderAnothers(index, client)) {
      await connection.query(`RELEASE ${savepoint.name}`)
      this.#release(index, client)
    }
    savepoint.open?.wakeNext()
    savepoint.open = undefined
    this.#disown(index, client)
    return emptyResult(kind.toUpperCase())
  }

  /** Keeps track of a savepoint that the client handles itself, as ORMs do for nested transactions. */
  async #follow(
    client: LentClient,
    { sql, kind, savepoint: name }: Statement,
    connection: Connection,
  ): Promise<QueryResult> {
    const index = this.#stack.findLastIndex((savepoint) => savepoint.name === name)
    // ORMs number their savepoints in each transaction, so two that overlap use the same names.
    if (kind !== 'savepoint' && index >= 0 && this.#stack[index]?.owner !== client) {
      throw this.#fail(
        `The savepoint ${name} is another client's, as when two inner transactions overlap, so nothing committed. Await one before the next. ${ONE_CLIENT}`,
      )
    }
    if (kind === 'rollbackTo' && index >= 0) this.#rollBackTo(index, client)
    // This client's settings must be in force at its savepoint, since a rollback to there brings those back.
    if (kind === 'savepoint') await this.#enforce(this.#settingsOf(client), connection)
    const result = await connection.query(sql)
    if (kind === 'rollbackTo') this.#inForce = this.#settingsOf(client)
    if (kind === 'savepoint') this.#stack.push({ name, owner: client, workers: new Set() })
    if (kind === 'release' && index >= 0) this.#release(index, client)
    return result
  }

  #rollBackTo(index: number, client: LentClient): void {
    const workers = this.#stack.slice(index).flatMap(({ workers }) => [...workers])
    if (workers.some((worker) => worker !== client) || this.#isUnderAnothers(index, client)) {
      throw this.#fail(
        'An inner transaction rolled back over a query that was not part of it, so nothing committed. ' +
          "While one is open, query only through that transaction's own handle.",
      )
    }
    this.#stack.length = index + 1
    Object.assign(this.#stack[index] as Savepoint, { workers: new Set(), isReadOnly: false })
  }

  #release(index: number, client: LentClient): void {
    if (this.#isUnderAnothers(index, client)) this.#fail('A savepoint was released over an open inner transaction.')
    const released = this.#stack.splice(index)
    for (const { workers } of released) for (const worker of workers) this.#stack.at(-1)?.workers.add(worker)
  }

  #disown(index: number, client: LentClient): void {
    for (const savepoint of this.#stack.slice(index)) if (savepoint.owner === client) savepoint.owner = undefined
  }

  /**
   * Whether another client may still use a savepoint that is later than this one. Postgres would drop that with this one,
   * and its name could then find an older savepoint, and undo too much.
   */
  #isUnderAnothers(index: number, client: LentClient): boolean {
    return this.#stack.slice(index + 1).some(({ owner }) => owner && owner !== client)
  }

  #innerTransactionOf(client: LentClient): number {
    return this.#stack.findLastIndex(({ owner, open }) => open && owner === client)
  }

  #settingsOf(client: LentClient): LocalSettings | undefined {
    return this.#stack[this.#innerTransactionOf(client)]?.open?.settings
  }

  #fail(message: string): Error {
    return this.#transaction.fail(new Error(message))
  }

  /** Once the transaction has failed, those that wait for their turn must wake, to be refused. */
  wakeAll(): void {
    for (const { open } of this.#stack) open?.wakeNext()
  }
}
