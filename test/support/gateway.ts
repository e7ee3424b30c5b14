import { chmodSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort, isListening, launch, scratchFolder } from './programs.js'
import { ROOT, SECRET } from './service.js'

export const tokenOf = (tenant) => `token-of-${tenant}`
export const bearer = (tenant) => ({ authorization: `Bearer ${tokenOf(tenant)}` })

/** nginx with the deployment's own configuration, filled in as the nginx image fills it in. */
export async function startGateway(replicaUrls, tenants) {
  const folder = scratchFolder()
  chmodSync(folder, 0o755)
  const port = await freePort()
  const [first, second = first] = replicaUrls.map((url) => new URL(url).host)
  const variables = {
    GATEWAY_LISTEN: `127.0.0.1:${port}`,
    GATEWAY_REPLICA_1: first,
    GATEWAY_REPLICA_2: second,
    GATEWAY_SECRET: SECRET,
    GATEWAY_TOKENS: join(folder, 'tokens.conf'),
  }
  writeFileSync(variables.GATEWAY_TOKENS, tenants.map((tenant) => `"Bearer ${tokenOf(tenant)}" ${tenant};\n`).join(''))
  const site = readFileSync(`${ROOT}deploy/gateway.conf.template`, 'utf8').replace(
    /\$\{(\w+)\}/g,
    (_, name) => variables[name],
  )
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`)
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; pid nginx.pid; events { worker_connections 1024; }\nhttp { access_log off; ${temporary.join(' ')}\n${site} }`,
  )
  const program = launch('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], { killSignal: 'SIGTERM' })
  await program.ready(() => isListening(port))
  return Object.assign(program, { url: `http://127.0.0.1:${port}` })
}
