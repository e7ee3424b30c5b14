import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Pool, QueryResultRow } from 'pg'
import type { Batch } from '../postgres/batch-queue.ts'
import { deadlineIn, withConnection, type Connection } from '../postgres/connection.ts'
import { isSerializationFailure } from '../postgres/errors.ts'
import { Limiter, type Pause } from '../postgres/limiter.ts'
import { read, run, serverTimeouts, slotOwner } from '../postgres/statements.ts'
import type { OrderRow } from './order.ts'
import type { PageRow } from './page.ts'

const CHECK_TIMEOUT_MS = 2000

/** The SQL function `create_orders` explains why sorting and JIT compilation are off. */
const READ_SETTINGS =
  'SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off;'

/** Whose turn a query takes, and how long it has. */
export interface Caller {
  tenant: string
  deadline: number
}

/** A batch of several tenants' requests takes its turn as a tenant of its own. */
export function callerOf({ items, deadline }: Batch<Caller>): Caller {
  const { tenant } = items[0] as Caller
  return { tenant: items.every((item) => item.tenant === tenant) ? tenant : '', deadline }
}

/** Shares a pool out: half for writes, one connection for `/readyz`, and the rest for reads. None starves another. */
export class OrderDatabase {
  readonly #pool: Pool
  readonly #writeSlots: number
  readonly #writes: Limiter
  readonly #reads: Limiter
  #hasStrictDefault = false
  #lastPageTurn = Promise.resolve()

  constructor(pool: Pool, pause: Pause) {
    this.#pool = pool
    this.#writeSlots = Math.max(Math.floor(pool.options.max / 2), 1)
    this.#writes = new Limiter(this.#writeSlots, pause)
    this.#reads = new Limiter(Math.max(pool.options.max - this.#writeSlots - 1, 1), pause)
  }

  /**
   * Calls one of the SQL functions that write orders: one round trip and one commit. Its values are parameters, which
   * keeps them out of the server's log when the statement fails.
   */
  write(routine: string, batch: Batch<Caller>, values: unknown[]): Promise<OrderRow[]> {
    const { tenant, deadline } = callerOf(batch)
    return this.#writes.run(tenant, deadline, () =>
      withConnection(this.#pool, deadline, (connection) => {
        const lockWaitMs = Math.min(batch.lockWaitMs, connection.millisecondsLeft())
        const all = [slotOwner(this.#pool), this.#writeSlots, lockWaitMs, ...values]
        return this.#commit(
          connection,
          `SELECT * FROM ${routine}(${all.map((_, index) => `$${index + 1}`).join()})`,
          all,
        )
      }),
    )
  }

  /**
   * The writes need only read committed. Under a stricter default, any two that overlap would fail each other, so once
   * that has happened, each write spends two more round trips on a transaction that sets its own level.
   */
  async #commit(connection: Connection, sql: string, values: unknown[]): Promise<OrderRow[]> {
    if (!this.#hasStrictDefault) {
      return run<OrderRow>(connection, sql, values).catch((error: unknown) => {
        this.#hasStrictDefault ||= isSerializationFailure(error)
        throw error
      })
    }
    await connection.query(`BEGIN ISOLATION LEVEL READ COMMITTED; ${serverTimeouts(connection)}`)
    const rows = await run<OrderRow>(connection, sql, values)
    await connection.query('COMMIT')
    return rows
  }

  /** Runs statements in one round trip, each in a new snapshot, and returns all their rows. */
  read<Row extends QueryResultRow>({ tenant, deadline }: Caller, sql: string): Promise<Row[]> {
    return this.#reads.run(tenant, deadline, () => this.#select(deadline, sql))
  }

  /**
   * Reads as `read` does, but a large page keeps its read slot until it has a turn of the event loop to itself. Every
   * other request needs several turns, and would otherwise wait in each of them for all the pages that are being built.
   */
  readPage<Row extends PageRow>({ tenant, deadline }: Caller, sql: string): Promise<Row[]> {
    return this.#reads.run(tenant, deadline, async () => {
      const rows = await this.#select<Row>(deadline, sql)
      if (rows.at(-1)?.is_large) await (this.#lastPageTurn = this.#lastPageTurn.then(() => nextTurn()))
      return rows
    })
  }

  #select<Row extends QueryResultRow>(deadline: number, sql: string): Promise<Row[]> {
    return query(this.#pool, deadline, `CALL require_order_indexes(); ${sql}`)
  }
}

/** Rejects with the cause unless the database answers, and its schema can keep the guarantee. */
export async function checkOrders(pool: Pool): Promise<void> {
  await query(pool, deadlineIn(CHECK_TIMEOUT_MS), 'CALL check_orders()')
}

const query = <Row extends QueryResultRow>(pool: Pool, deadline: number, sql: string): Promise<Row[]> =>
  read(pool, deadline, (connection) => run(connection, READ_SETTINGS + serverTimeouts(connection) + sql))
