import { readFileSync } from 'node:fs'
import t from 'tap'

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8')

t.test("the manual's recipes are the ones that the suite runs, on the versions that it names", async (t) => {
  const tested = read('orms.ts').replace(', sql }', ' }').replace(/^ +/gm, '')
  const { devDependencies } = JSON.parse(read('../../package.json'))
  const packages = { Drizzle: 'drizzle-orm', Kysely: 'kysely', Knex: 'knex', Prisma: '@prisma/client' }
  const recipes = [...read('../../docs/orms.md').matchAll(/^### (\w+) (.+)\n\n```ts\n([^`]+)```/gm)]

  t.strictSame(
    recipes.map(([, name]) => name),
    Object.keys(packages),
  )
  for (const [, name, version, code] of recipes) {
    t.strictSame(
      code.split('\n').filter((line) => !tested.includes(line.trim())),
      [],
      name,
    )
    t.ok(devDependencies[packages[name]].replace('^', '').startsWith(`${version}.`), `${name} ${version}`)
  }
})
