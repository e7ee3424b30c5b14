import { fileURLToPath } from 'node:url'
import { launch } from './programs.ts'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const CLI = `${ROOT}dist/cli.js`
export const SECRET = 'a-gateway-secret-for-tests-0123456789'

export const asTenant = (tenant) => ({ 'x-gateway-secret': SECRET, 'x-tenant-id': tenant })

/** Starts a Node program that logs its address as Fastify does, and adds that as `url`. */
export async function startServer(args, env, options = {}) {
  const program = launch(process.execPath, args, { env: { PORT: '0', ...env }, cwd: ROOT, ...options })
  const [, url] = await program.ready(() => /listening at (http:\/\/[\d.:]+)/.exec(program.output))
  return Object.assign(program, { url })
}

/** The built service, as a real process. */
export const startService = (env, options?) => startServer([CLI], env, options)
