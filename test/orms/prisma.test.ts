// Prisma sends the `findUnique` calls and `$transaction([…])` lists of one tick together, in the first caller's context.
import { PrismaPg } from '@prisma/adapter-pg'
import t from 'tap'
import { POSTGRES } from '../support/database.ts'
import { gate, notesIn, startApp, transactionalPool } from '../support/host.ts'
import { times } from '../support/http.ts'
import { PrismaClient, prismaOn } from './orms.ts'

const REQUESTS = 6

/** Each handler writes a note. All then resume in one tick, as on a shared cache's promise, and do `step`. */
async function resumeTogether(t, connect, step) {
  const pool = await transactionalPool(t)
  const host = await startApp(t, { pool })
  const prisma = connect(pool)
  const [together, finished] = [meeting(), meeting()]
  host.handler = async ({ body: { index } }, reply) => {
    const note = await prisma.note.create({ data: { text: `first ${index}` } })
    await together()
    const result = await step(prisma, note, index).finally(finished)
    return reply.code(index % 2 ? 400 : 200).send({ result })
  }
  const responses = await times(REQUESTS, (index) => host.send(`key ${index}`, { index }))
  return { results: responses.map(({ body }) => body.result), notes: (await notesIn(pool)).sort() }
}

function meeting() {
  const all = gate()
  let arrived = 0
  return () => (++arrived === REQUESTS && all.open(), all)
}

const withoutRecipe = (pool) => new PrismaClient({ adapter: new PrismaPg(pool) })

t.test("with the recipe, findUnique reads in its own request's transaction", POSTGRES, async (t) => {
  const findOwn = async (prisma, { id }) => (await prisma.note.findUnique({ where: { id } })) !== null
  const found = async (connect) => (await resumeTogether(t, connect, findOwn)).results.filter(Boolean).length
  t.strictSame({ with: await found(prismaOn), without: await found(withoutRecipe) }, { with: REQUESTS, without: 1 })
})

t.test("with the recipe, a list of writes commits with its own request's key", POSTGRES, async (t) => {
  const writeList = (prisma, _note, index) =>
    prisma.$transaction([
      prisma.note.create({ data: { text: `model ${index}` } }),
      prisma.$executeRaw`INSERT INTO notes (text) VALUES (${`raw ${index}`})`,
    ])
  const expected = ['first', 'model', 'raw'].flatMap((kind) => [0, 2, 4].map((index) => `${kind} ${index}`))
  t.strictSame((await resumeTogether(t, prismaOn, writeList)).notes, expected)
  t.strictNotSame((await resumeTogether(t, withoutRecipe, writeList)).notes, expected, 'the recipe is still needed')
})

t.test('with the recipe, a list is still undone whole', POSTGRES, async (t) => {
  const { notes } = await resumeTogether(t, prismaOn, (prisma, { id }) =>
    prisma
      .$transaction([prisma.note.create({ data: { text: 'undone' } }), prisma.note.create({ data: { id, text: '' } })])
      .catch(() => {}),
  )
  t.strictSame(notes, ['first 0', 'first 2', 'first 4'])
})
