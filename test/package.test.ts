import t from 'tap'
import { run } from './support/programs.js'
import { ROOT } from './support/service.js'

/** The packages that our own modules import when `entry` is loaded. */
async function packagesLoadedBy(entry) {
  const hook = `export const resolve = (name, context, next) => {
    if (!context.parentURL?.includes('/node_modules/')) process._rawDebug(name)
    return next(name, context)
  }`
  const hookUrl = JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)
  const script = `(await import('node:module')).register(${hookUrl}); await import('idempotent-orders/${entry}')`
  const names = (await run(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT })).trim().split('\n')
  return [...new Set(names.filter((name) => !/^(\.|idempotent-orders)/.test(name)))].sort()
}

t.test('each export loads only what it needs', async (t) => {
  const besidesNode = (names) => names.filter((name) => !name.startsWith('node:'))
  t.strictSame(await packagesLoadedBy('client'), [], "the client loads not even Node's modules, so it bundles anywhere")
  t.strictSame(besidesNode(await packagesLoadedBy('once')), ['pg', 'safe-stable-stringify'], 'once loads no Fastify')
  t.strictSame(besidesNode(await packagesLoadedBy('plugin')), ['fastify-plugin', 'pg', 'safe-stable-stringify'])
})
