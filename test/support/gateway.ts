import { cpSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { findProgram, freePort, isListening, launch, scratchFolder, unprivileged } from './programs.ts'
import { ROOT, SECRET } from './service.ts'

export const tokenOf = (tenant) => `token-of-${tenant}`
export const bearer = (tenant) => ({ authorization: `Bearer ${tokenOf(tenant)}` })

/** nginx, started by the deployment's own script on its own template. `env` adds to the script's settings. */
export async function startGateway(replicaUrls, tenants, env = {}) {
  const folder = scratchFolder()
  // It runs without root, as on Kubernetes, and that user may be unable to read the checkout.
  for (const file of ['gateway.sh', 'gateway.conf.template']) cpSync(`${ROOT}deploy/${file}`, join(folder, file))
  const port = await freePort()
  const tokens = join(folder, 'tokens.conf')
  writeFileSync(tokens, tenants.map((tenant) => `"Bearer ${tokenOf(tenant)}" ${tenant};\n`).join(''))
  const program = launch('sh', ['gateway.sh'], {
    ...unprivileged(),
    cwd: folder,
    killSignal: 'SIGTERM',
    env: {
      PATH: `${dirname(findProgram('nginx'))}:${process.env.PATH}`,
      GATEWAY_FOLDER: folder,
      GATEWAY_LISTEN: `127.0.0.1:${port}`,
      GATEWAY_REPLICAS: replicaUrls.map((url) => new URL(url).host).join(' '),
      GATEWAY_SECRET: SECRET,
      GATEWAY_TOKENS: tokens,
      GATEWAY_ACCESS_LOG: '/dev/null',
      // Nothing answers there. A test that gives replicas by name brings its own DNS server.
      GATEWAY_RESOLVER: `127.0.0.1:${port}`,
      ...env,
    },
  })
  await program.ready(() => isListening(port))
  return Object.assign(program, { url: `http://127.0.0.1:${port}`, folder })
}
