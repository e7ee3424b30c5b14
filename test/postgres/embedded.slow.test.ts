import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { ordersApi, serviceFor } from '../support/api.ts'
import { scratchFolder, until } from '../support/programs.ts'
import { CLI, startServer } from '../support/service.ts'

t.test('the embedded database is for one process at a time', async (t) => {
  const first = await serviceFor(t, { DATA_DIR: scratchFolder() })
  await t.rejects(serviceFor(t, first.env), /DATA_DIR: another process is using it/)
  t.equal((await first.create('key')).status, 201)
})

/** Starts the service on an embedded database, with the functions of `fs` that `patch` replaces. */
async function startPatched(t, patch, DATA_DIR) {
  const source = `import fs from 'node:fs'; import { syncBuiltinESMExports } from 'node:module'
    const { fsyncSync, openSync, writeSync } = fs; ${patch}; syncBuiltinESMExports()`
  const service = await startServer([`--import=data:text/javascript,${encodeURIComponent(source)}`, CLI], { DATA_DIR })
  t.teardown(() => service.stop('SIGKILL'))
  return Object.assign(service, ordersApi(service.url))
}

t.test('a first start that is killed half way leaves a folder that opens', async (t) => {
  const DATA_DIR = scratchFolder()
  const killAfterVersion = `let hasVersion
    fs.openSync = (path, ...rest) => {
      if (hasVersion && !String(path).endsWith('PG_VERSION')) process.kill(process.pid, 'SIGKILL')
      hasVersion ||= /postgres[^/]*.PG_VERSION$/.test(path)
      return openSync(path, ...rest)
    }`
  await t.rejects(startPatched(t, killAfterVersion, DATA_DIR), /ended/)
  t.equal((await (await serviceFor(t, { DATA_DIR })).create('key')).status, 201)
})

t.test('when its disk fills, the embedded database exits with the cause, and loses nothing', async (t) => {
  const DATA_DIR = scratchFolder()
  const full = join(DATA_DIR, 'full')
  const failWhenFull = `fs.writeSync = (fd, ...rest) => {
      if (fd > 2 && fs.existsSync(${JSON.stringify(full)})) throw Object.assign(new Error(), { code: 'ENOSPC' })
      return writeSync(fd, ...rest)
    }`
  const first = await startPatched(t, failWhenFull, DATA_DIR)
  const { text } = await first.create('before')
  writeFileSync(full, '')
  await t.rejects(first.create('after'), { code: 'ECONNRESET' })
  await until(() => !first.running, 'the exit', 5000)
  t.equal(await first.exited, 1)
  t.match(first.output, /DATA_DIR: .*No space left on device/)

  const second = await serviceFor(t, { DATA_DIR })
  t.hasStrict(await second.create('before'), { status: 200, text })
  t.equal((await second.create('after')).status, 201)
})

t.test('the embedded database syncs each commit to disk', async (t) => {
  const log = join(scratchFolder(), 'syncs')
  const spy = `fs.fsyncSync = (fd) => { fsyncSync(fd); fs.appendFileSync(${JSON.stringify(log)}, '.') }`
  const service = await startPatched(t, spy, scratchFolder())
  for (const key of ['one', 'two', 'three']) {
    const before = readFileSync(log).length
    await service.create(key)
    t.ok(readFileSync(log).length > before)
  }
})
