import t from 'tap'
import { run } from './support/programs.ts'
import { ROOT } from './support/service.ts'

/** The packages that our own modules import when `entry` is loaded. */
async function packagesLoadedBy(entry) {
  const script = `
    import { registerHooks } from 'node:module'
    registerHooks({
      resolve(name, context, next) {
        if (!context.parentURL?.includes('/node_modules/')) console.log(name)
        return next(name, context)
      },
    })
    await import('idempotent-orders/${entry}')`
  const names = (await run(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT })).trim().split('\n')
  return [...new Set(names.filter((name) => !/^(\.|idempotent-orders)/.test(name)))].sort()
}

t.test('each export loads only what it needs', async (t) => {
  const besidesNode = (names) => names.filter((name) => !name.startsWith('node:'))
  t.strictSame(await packagesLoadedBy('client'), [], "the client loads not even Node's modules, so it bundles anywhere")
  t.strictSame(besidesNode(await packagesLoadedBy('once')), ['pg', 'safe-stable-stringify'], 'once loads no Fastify')
  t.strictSame(besidesNode(await packagesLoadedBy('plugin')), ['fastify-plugin', 'pg', 'safe-stable-stringify'])
})
