// Usage: npm run bench -- [SUITE ...] [--rounds 3] [--seconds 3] [--ten-million] [--write]
import { cpus, totalmem } from 'node:os'
import { needs } from '../test/support/programs.js'
import { sql } from '../test/support/sql.js'
import { options } from './options.js'
import { Report } from './report.js'

const SUITES = ['peers', 'routes', 'variations', 'client', 'lists', 'startup']

const { skip } = needs('wrk', 'postgres', 'redis-server', 'pgbouncer', 'nginx')
if (skip) throw new Error(`The benchmark ${skip}`)
if (options.suites.some((name) => !SUITES.includes(name))) throw new Error(`The suites are ${SUITES.join(', ')}`)
if (options.write && options.suites.length > 0) throw new Error('--write replaces every figure, so it runs every suite')

// Imported after the checks, since it starts Postgres.
const { cluster } = await import('./contenders.js')
const [{ server_version: postgres }] = (await sql(cluster.url, 'SHOW server_version')) as [{ server_version: string }]

const report = new Report()
report.note(
  `Measured on ${cpus().length} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 2 ** 30)} GiB, with Node ` +
    `${process.versions.node} and Postgres ${parseFloat(postgres)}, in ${options.rounds} rounds of ${options.seconds} s.`,
)
for (const name of options.suites.length > 0 ? options.suites : SUITES) {
  const suite = (await import(`./suites/${name}.js`)) as { measure: (report: Report) => Promise<void> }
  await suite.measure(report)
}
if (options.write) await report.writeDocs()
await cluster.crash()
