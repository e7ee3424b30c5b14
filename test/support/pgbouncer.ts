import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort, isListening, launch, scratchFolder, unprivileged } from './programs.ts'
import { urlWith } from './sql.ts'

/** PgBouncer in transaction mode, in front of the server that `databaseUrl` names. */
export async function startPgBouncer(databaseUrl, settings = {}) {
  const { hostname, port: serverPort, username, password } = new URL(databaseUrl)
  const port = await freePort()
  const file = join(scratchFolder(), 'pgbouncer.ini')
  writeFileSync(
    file,
    `[databases]
* = host=${hostname} port=${serverPort || 5432} user=${username} ${password && `password=${password}`}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_login_retry = 1
log_connections = 0
log_disconnections = 0
${Object.entries(settings)
  .map(([name, value]) => `${name} = ${value}`)
  .join('\n')}
`,
  )
  const program = launch('pgbouncer', [file], unprivileged())
  await program.ready(() => isListening(port))
  return { url: urlWith(databaseUrl, { hostname: '127.0.0.1', port }), stop: () => program.stop('SIGKILL') }
}
