// Writes the OpenAPI document from the real app, the client's types from that document, and schema.sql from a database
// that has run the migrations. With --check it writes nothing, and fails if any of them is stale.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { PGlite } from '@electric-sql/pglite'
import openapiTypes, { astToString } from 'openapi-typescript'
import pg from 'pg'
import { buildApp } from '../src/service/app.ts'
import { readSettings } from '../src/service/settings.ts'

async function schemaSql(): Promise<string> {
  const db = await PGlite.create()
  const migrations = readdirSync('migrations').map((name) => `migrations/${name}`)
  for (const path of ['sql/writes.sql', ...migrations]) await db.exec(readFileSync(path, 'utf8'))
  const { rows } = await db.query<{ statement: string }>(readFileSync('scripts/print-schema.sql', 'utf8'))
  await db.close()
  const heading = "-- The service's schema today, for reading. Generated from migrations/ by `npm run generate`."
  return `${[heading, ...rows.map(({ statement }) => statement)].join('\n\n')}\n`
}

const app = await buildApp(readSettings({ LOG_LEVEL: 'silent' }), new pg.Pool())
await app.ready()
const document = `${JSON.stringify(app.swagger(), null, 2)}\n`
const files = {
  'openapi/openapi.json': document,
  'src/client/generated.ts': `// Generated from openapi/openapi.json by \`npm run generate\`.\n\n${astToString(await openapiTypes(document))}`,
  'schema.sql': await schemaSql(),
}

for (const [path, text] of Object.entries(files)) {
  if (!process.argv.includes('--check')) {
    writeFileSync(path, text)
  } else if (readFileSync(path, 'utf8') !== text) {
    console.error(`${path} is stale: run npm run generate`)
    process.exitCode = 1
  }
}
