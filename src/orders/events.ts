// The event feed. Events are read from the orders' own rows, where each change has a position from one sequence.
//
// Positions can commit out of order, so a reader that has seen position 8 might later miss position 7. But whoever
// holds 7 drew it before 8 committed. So once every write that was open at that moment has ended, nothing is missing.
import { setTimeout as sleep } from 'node:timers/promises'
import { deadlineIn, timeLeft } from '../postgres/connection.ts'
import { literal } from '../postgres/statements.ts'
import type { Caller, OrderDatabase } from './database.ts'
import { invalidField } from './field-errors.ts'
import { orderJson } from './order.ts'
import { decodeCursor, encodeCursor, firstPage, type PageRow } from './page.ts'
import type { EventQuery } from './schemas.ts'

const CURSOR = /^event:(0|[1-9]\d{0,14})$/
const OPEN_WRITE_WAIT_MS = 1000
const LONGEST_PAUSE_MS = 100

interface EventRow extends PageRow {
  position: string
  type: string
}

const cursorAt = (position: number | string): string => encodeCursor(`event:${position}`)

/** Returns an `EventPage` as JSON. It calls `onHeld` if the page is empty because a write has stayed open. */
export async function listEvents(
  db: OrderDatabase,
  caller: Caller,
  query: EventQuery,
  onHeld: () => void,
): Promise<string> {
  const [after = 0] = query.cursor ? decodeCursor(query.cursor, CURSOR) : []
  const waitUntil = deadlineIn(OPEN_WRITE_WAIT_MS)

  // 1. Find the tenant's newest position, and then the writes that are open.
  const { newest, issued, openWrites } = await survey(db, caller, after)
  if (after > issued) {
    throw invalidField('cursor', 'is beyond the last event: the database may have been restored, so start without one')
  }
  if (newest === null) return pageJson([], after, false)

  // 2. Wait for those writes to end.
  if (!(await haveEnded(db, caller, openWrites, waitUntil))) {
    onHeld()
    return pageJson([], after, true)
  }

  // 3. Read in a new snapshot. Whatever has come since step 1 may still have gaps, so it is left for the next page.
  const events = `SELECT * FROM events_after(${literal(caller.tenant)}, ${after}, ${query.limit + 1})`
  const rows = await db.readPage<EventRow>(caller, firstPage(events, query.limit, 'position', 'type'))
  const settled = rows.filter(({ position }) => Number(position) <= newest)
  return pageJson(settled, after, settled.length < rows.length || (rows.at(-1)?.has_more ?? false))
}

interface Survey {
  newest: number | null
  issued: number
  openWrites: string[]
}

async function survey(db: OrderDatabase, caller: Caller, after: number): Promise<Survey> {
  const sql = `SELECT newest, issued, open_writes AS "openWrites" FROM survey_events(${literal(caller.tenant)}, ${after})`
  return (await db.read<Survey>(caller, sql))[0] as Survey
}

/** It holds no connection between looks, so readers that wait starve nobody. */
async function haveEnded(db: OrderDatabase, caller: Caller, writes: string[], waitUntil: number): Promise<boolean> {
  if (writes.length === 0) return true
  // A transaction that is prepared for two-phase commit loses its process, and may be renamed.
  const stillOpen = `SELECT FROM open_order_writes() WHERE virtualtransaction IN (${writes.map(literal).join()}) OR pid IS NULL`
  for (let pause = 1; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    await sleep(pause)
    if ((await db.read(caller, stillOpen)).length === 0) return true
    if (timeLeft(waitUntil) <= 0) return false
  }
}

/** A close that was made by hand, with no time, takes the time of its order. */
const timeOf = ({ type, created_at, closed_at, redacted_at }: EventRow): string | null =>
  type === 'created' ? created_at : type === 'redacted' ? redacted_at : (closed_at ?? created_at)

function pageJson(rows: EventRow[], after: number, hasMore: boolean): string {
  const events = rows.map(
    (row) =>
      `{"id":"${cursorAt(row.position)}","type":"order.${row.type}","created_at":"${timeOf(row)}","order":${orderJson(row)}}`,
  )
  return `{"data":[${events.join()}],"next_cursor":"${cursorAt(rows.at(-1)?.position ?? after)}","has_more":${hasMore}}`
}
