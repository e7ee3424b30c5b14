import { chmodSync, chownSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../support/cluster.ts'
import { launch, needs, run, scratchFolder, unprivileged, until } from '../support/programs.ts'
import { CLI } from '../support/service.ts'
import { sql } from '../support/sql.ts'

async function migrate(DATABASE_URL) {
  const program = launch(process.execPath, [CLI, 'migrate'], { env: { DATABASE_URL } })
  return { code: await program.exited, output: program.output }
}

/** Matches a failure whose whole output is one line, with `fix` in it. */
const advising = (fix) => ({ code: 1, output: new RegExp(`^idempotent-orders: DATABASE_URL.*${fix}.*\n$`) })

t.test('several hosts are refused with the fix', async (t) => {
  for (const hosts of ['127.0.0.1:1,127.0.0.1:2/db', 'u:p@127.0.0.1,127.0.0.1', '/db?host=127.0.0.1,127.0.0.1']) {
    t.match(await migrate(`postgres://${hosts}`), advising('one host'))
  }
})

t.test(
  'a TLS setting that only psql accepts gives the fix, and the fix works',
  needs('initdb', 'openssl'),
  async (t) => {
    const folder = scratchFolder()
    const [key, certificate, rules] = ['key.pem', 'certificate.pem', 'pg_hba.conf'].map((name) => join(folder, name))
    const subject = ['-subj', '/CN=localhost', '-keyout', key, '-out', certificate]
    await run('openssl', ['req', '-x509', '-nodes', '-newkey', 'rsa:2048', ...subject])
    const { uid, gid } = unprivileged()
    if (uid) chownSync(key, uid, gid)
    chmodSync(key, 0o600)
    writeFileSync(rules, 'host all postgres all trust\nhostssl all strict all trust\n')
    const cluster = await startCluster({ ssl_cert_file: certificate, ssl_key_file: key, hba_file: rules })
    t.teardown(cluster.crash)
    const { url } = cluster

    t.match(await migrate(`${url}?sslmode=prefer`), advising('sslmode=disable'))
    t.match(await migrate(`${url.replace('@', ':a,b@')}?sslmode=disable`), { code: 0 })

    await sql(url, 'CREATE ROLE strict LOGIN')
    await cluster.configure('ssl', 'on')
    await until(async () => (await sql(url, 'SHOW ssl'))[0].ssl === 'on', 'TLS')
    const trusting = `sslmode=require&sslrootcert=${certificate}`
    t.match(await migrate(url.replace('postgres@', 'strict@')), advising('sslmode=verify-full'))
    t.match(await migrate(`${url}?sslmode=require`), advising('sslrootcert='))
    t.strictSame(await migrate(`${url.replace('127.0.0.1', 'localhost')}?${trusting}`), {
      code: 0,
      output: 'No pending migrations\n',
    })
  },
)
