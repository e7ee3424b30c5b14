// Each library, set up as docs/orms.md says, behind one interface: `add` a note, `run` SQL, open a `transaction`.
import { setImmediate } from 'node:timers/promises'
import { PrismaPg } from '@prisma/adapter-pg'
import { drizzle } from 'drizzle-orm/node-postgres'
import { pgTable, serial, text } from 'drizzle-orm/pg-core'
import Knex from 'knex'
import { Kysely, PostgresDialect, sql } from 'kysely'
import { addNote, gate } from '../support/host.ts'
import { getPrismaClientClass } from './prisma/generated.ts'

export const PrismaClient = getPrismaClientClass()

export function prismaOn(pool) {
  const prisma = new PrismaClient({ adapter: new PrismaPg(pool) }).$extends({
    query: { $allOperations: ({ args, query }) => setImmediate().then(() => query(args)) },
  })
  return prisma
}

const notes = pgTable('notes', { id: serial().primaryKey(), text: text().notNull() })

async function between(client, [begin, commit, rollback], work) {
  await client.query(begin)
  try {
    await work(overPg(client, (inner) => between(client, ['SAVEPOINT s', 'RELEASE s', 'ROLLBACK TO s'], inner)))
    await client.query(commit)
  } catch (error) {
    await client.query(rollback)
    throw error
  }
}

const overPg = (db, transaction) => ({ add: (text) => addNote(db, text), run: (sql) => db.query(sql), transaction })

const overDrizzle = (db) => ({
  add: async (text) => db.insert(notes).values({ text }),
  run: async (sql) => db.execute(sql),
  transaction: (work, isolationLevel?) =>
    db.transaction((trx) => work(overDrizzle(trx)), isolationLevel && { isolationLevel }),
})

const overKysely = (db) => ({
  add: (text) => db.insertInto('notes').values({ text }).execute(),
  run: (text) => sql.raw(text).execute(db),
  async transaction(work, isolation?) {
    // Kysely nests only through savepoints that its user names.
    if (db.isTransaction) return between({ query: (text) => sql.raw(text).execute(db) }, NAMED, () => work(this))
    const builder = isolation ? db.transaction().setIsolationLevel(isolation) : db.transaction()
    return builder.execute((trx) => work(overKysely(trx)))
  },
})
const NAMED = ['savepoint "s"', 'release "s"', 'rollback to "s"']

const overKnex = (db) => ({
  add: async (text) => db('notes').insert({ text }),
  run: async (sql) => db.raw(sql),
  transaction: (work, isolationLevel?) => db.transaction((trx) => work(overKnex(trx)), { isolationLevel }),
})

const overPrisma = (db) => ({
  add: async (text) => db.note.create({ data: { text } }),
  run: async (sql) => db.$executeRawUnsafe(sql),
  transaction: (work, isolation?) =>
    db.$transaction((trx) => work(overPrisma(trx)), { isolationLevel: isolation && 'Serializable' }),
})

/** Each takes a pool. All but Prisma also take a `tx` in its place. */
export const ORMS = {
  pg: (pool) =>
    overPg(pool, async (work, isolation?) => {
      const client = await pool.connect()
      const begin = isolation ? `BEGIN ISOLATION LEVEL ${isolation}` : 'BEGIN'
      await between(client, [begin, 'COMMIT', 'ROLLBACK'], work).finally(() => client.release())
    }),
  Drizzle(pool) {
    const db = drizzle({ client: pool })
    return overDrizzle(db)
  },
  Kysely(pool) {
    const db = new Kysely({ dialect: new PostgresDialect({ pool }) })
    return overKysely(db)
  },
  Knex(pool) {
    const db = Knex({ client: 'pg', connectionPool: pool })
    return overKnex(db)
  },
  Prisma: (pool) => overPrisma(prismaOn(pool)),
}

export const keep = (db, text) => db.transaction((trx) => trx.add(text))

/** An inner transaction that writes, does `then`, and fails. Any error but its own comes through. */
export async function undo(db, text, then = async (_trx): Promise<unknown> => undefined) {
  const own = new Error('undo')
  const failing = db.transaction(async (trx) => {
    await trx.add(text)
    await then(trx)
    throw own
  })
  await failing.catch((error) => (error === own ? undefined : Promise.reject(error)))
}

/** Resolves once an inner transaction has written, to the function that lets it end. */
export async function leaveOpen(db, text) {
  const [written, finished] = [gate(), gate()]
  const ended = db.transaction((trx) => trx.add(text).then(() => (written.open(), finished))).catch(() => {})
  await written
  return () => (finished.open(), ended)
}
