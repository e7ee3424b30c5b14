// The key table with `batch: true`: concurrent calls run one after another in one transaction.
import { AsyncResource } from 'node:async_hooks'
import type { Pool } from 'pg'
import { BatchQueue } from '../postgres/batch-queue.ts'
import { deadlineIn, timeLeft, withConnection, type Connection } from '../postgres/connection.ts'
import { run } from '../postgres/statements.ts'
import { KeyHeld } from './errors.ts'
import type { Saved } from './key-table-sql.ts'
import { callsOnce, transact, type Call, type KeyTable } from './key-table.ts'
import type { Committed } from './once.ts'
import { outsideTransaction } from './pool.ts'
import { LentTransaction } from './transaction.ts'

/** Each claim holds one of the server's shared lock slots, of which it has 64 for a connection. */
const LARGEST_BATCH = 32

/** It may match too much, since the price of that is only that the function runs alone. */
const CHANGES_A_SETTING = String.raw`(^|[;'$]|\*/|--.*\n|\b(begin|then|else|loop)\b)\s*(re)?set\s|set_config`

/** How long the list of the database's routines is trusted, since a migration may change them under a running app. */
const ROUTINES_FRESH_MS = 1000

/** SQL may also change a setting by naming a routine that does, or a table whose trigger does, at any remove. */
async function sqlThatChangesSettings(connection: Connection): Promise<RegExp> {
  // Postgres's own routines have the oids below 16384.
  const indirect = await run<{ name: string; source: string }>(
    connection,
    `SELECT proname AS name, coalesce(pg_get_function_sqlbody(oid), prosrc) AS source FROM pg_proc WHERE oid >= 16384
     UNION ALL
     SELECT relname, tgfoid::regproc::text FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE NOT tgisinternal`,
  )
  for (let names: string[] = []; ;) {
    const mentions = names.map((name) => String.raw`\b${name.replace(/\W/g, '.')}\b`)
    const pattern = new RegExp([CHANGES_A_SETTING, ...mentions].join('|'), 'i')
    const matching = indirect.filter(({ source }) => pattern.test(source))
    if (matching.length === names.length) return pattern
    names = matching.map(({ name }) => name)
  }
}

export function batchedKeyTable(pool: Pool, timeoutMs: number): KeyTable {
  let changesSettings: RegExp | undefined
  let freshUntil = 0
  let mustRunAlone = false

  /** A setting lasts until the transaction ends, so the next function would see it. It may name a tenant or a role. */
  function refuseSettings(sql: string): void {
    if (!changesSettings?.test(sql)) return
    mustRunAlone = true
    throw new Error('This handler changes a setting, so it runs again in a transaction of its own.')
  }

  const queue = new BatchQueue<Call, Committed<Saved> | undefined>({
    run: ({ items: calls, deadline, lockWaitMs }) =>
      withConnection(pool, deadline, async (connection) => {
        const isShared = calls.length > 1
        if (isShared && timeLeft(freshUntil) <= 0) {
          changesSettings = await sqlThatChangesSettings(connection)
          freshUntil = deadlineIn(ROUTINES_FRESH_MS)
        }
        for (const call of calls)
          call.transaction = new LentTransaction(pool, call.run, isShared ? refuseSettings : undefined)
        return transact(pool, connection, calls, lockWaitMs)
      }),
    largest: LARGEST_BATCH,
    // A batch spends most of its time waiting for its functions' round trips.
    mostInFlight: 4,
    // Straight to single calls, so that another's failure runs a function again only once.
    parts: LARGEST_BATCH,
    timeoutMs,
  })

  const write = callsOnce(async (call, alone) => {
    const committed = await queue.add(call, alone || mustRunAlone)
    if (!committed) throw new KeyHeld()
    return committed
  })

  return (call) => {
    // A batch runs in the async context of whichever call sent it, which the other functions must not see.
    const [context, run] = [new AsyncResource('idempotent-call'), call.run]
    call.run = (transaction) => context.runInAsyncScope(run, null, transaction)
    return outsideTransaction(pool, () => write(call))
  }
}
