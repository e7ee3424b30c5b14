// Usage: npm run bench -- [SUITE ...] [--rounds 3] [--seconds 3] [--ten-million] [--write]
import { cpus, totalmem } from 'node:os'
import { needs } from '../test/support/programs.ts'
import { sql } from '../test/support/sql.ts'
import { options } from './options.ts'
import { Report } from './report.ts'

const SUITES = 'peers standby routes variations plugin events lists tenants replicas client startup'.split(' ')

const { skip } = needs('wrk', 'postgres', 'redis-server', 'pgbouncer', 'nginx')
if (skip) throw new Error(`The benchmark ${skip}`)
if (options.suites.some((name) => !SUITES.includes(name))) throw new Error(`The suites are ${SUITES.join(', ')}`)

// Imported after the checks, since it starts Postgres.
const { cluster, cleanUp } = await import('./contenders.ts')
const [{ server_version: postgres }] = (await sql(cluster.url, 'SHOW server_version')) as [{ server_version: string }]
const conditions =
  `_${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}, ` +
  `Postgres ${postgres.split(' ')[0]}, \`--rounds ${options.rounds} --seconds ${options.seconds}\`._`

for (const name of options.suites.length > 0 ? options.suites : SUITES) {
  console.log(`## ${name}, from ${Math.round(process.uptime())} s\n`)
  const suite = (await import(`./suites/${name}.ts`)) as { measure: (report: Report) => Promise<void> }
  const report = new Report(name)
  try {
    await suite.measure(report)
    report.note(conditions)
    if (options.write) await report.writeDocs()
  } catch (error) {
    // The other suites still run, and this one's figures stay as they were.
    console.error(`The suite ${name} failed:`, error)
    process.exitCode = 1
  }
  await cleanUp()
}
await cluster.crash()
