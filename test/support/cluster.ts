import { appendFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { freePort, launch, run, scratchFolder, unprivileged } from './programs.ts'
import { sql } from './sql.ts'

/** A Postgres server of our own, durable as by default, that a test may crash. */
export async function startCluster(settings = {}) {
  return boot(settings, (folder) => [
    'initdb',
    ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'],
  ])
}

async function boot(settings, createFiles) {
  const home = scratchFolder()
  const folder = join(home, 'data')
  const options = { ...unprivileged(), cwd: home }
  const [command, args] = createFiles(folder)
  await run(command, args, options)

  const port = await freePort()
  const all = { ...settings, port, listen_addresses: '127.0.0.1', unix_socket_directories: '' }
  const lines = Object.entries(all).map(([name, value]) => `${name} = '${value}'\n`)
  appendFileSync(join(folder, 'postgresql.conf'), lines.join(''))

  const url = `postgres://postgres@127.0.0.1:${port}/postgres`
  let server
  const cluster = {
    url,
    port,
    async start() {
      server = launch('postgres', ['-D', folder], { ...options, killSignal: 'SIGQUIT' })
      await server.ready(() => sql(url, 'SELECT').catch(() => false))
    },
    /** Every backend exits at once, with no checkpoint. Commits that were not flushed are lost. */
    crash: () => server.stop('SIGQUIT'),
    /** Frees the disk of a server that has stopped for good. */
    remove: () => rmSync(folder, { recursive: true }),

    async configure(name, value) {
      await sql(url, `ALTER SYSTEM SET ${name} = '${value}'`)
      await sql(url, 'SELECT pg_reload_conf()')
    },

    /** Returns a standby once this server waits for it on every commit. */
    async addSynchronousStandby() {
      const standby = await boot({}, (to) => ['pg_basebackup', ['-d', url, '-D', to, '-R', '-c', 'fast', '--no-sync']])
      await cluster.configure('synchronous_standby_names', '*')
      await server.ready(
        async () => (await sql(url, "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'")).length,
      )
      return standby
    },
    promote: () => sql(url, 'SELECT pg_promote()'),
  }
  await cluster.start()
  return cluster
}
