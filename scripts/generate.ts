// Writes the OpenAPI document from the real app, and the client's types from that document.
// With --check it writes nothing, and fails if either is stale.
import { readFileSync, writeFileSync } from 'node:fs'
import openapiTypes, { astToString } from 'openapi-typescript'
import pg from 'pg'
import { buildApp } from '../src/service/app.js'
import { readSettings } from '../src/service/settings.js'

const app = await buildApp(readSettings({ LOG_LEVEL: 'silent' }), new pg.Pool())
await app.ready()
const document = `${JSON.stringify(app.swagger(), null, 2)}\n`
const types = `// Generated from openapi/openapi.json by \`npm run generate\`.\n\n${astToString(await openapiTypes(document))}`

for (const [path, text] of Object.entries({ 'openapi/openapi.json': document, 'src/client/generated.ts': types })) {
  if (!process.argv.includes('--check')) {
    writeFileSync(path, text)
  } else if (readFileSync(path, 'utf8') !== text) {
    console.error(`${path} is stale: run npm run generate`)
    process.exitCode = 1
  }
}
