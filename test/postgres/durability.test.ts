import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { ordersApi, serviceFor, WIDGET } from '../support/api.js'
import { migratedDatabase, POSTGRES } from '../support/database.js'
import { inParallel, times } from '../support/http.js'
import { scratchFolder, until } from '../support/programs.js'
import { CLI, startServer } from '../support/service.js'
import { sql, urlWith } from '../support/sql.js'

for (const [name, options, settings] of [
  ['Postgres', POSTGRES, async () => ({ DATABASE_URL: await migratedDatabase() })],
  ['the embedded database', {}, async () => ({ DATA_DIR: join(scratchFolder(), 'not', 'yet') })],
] as const) {
  t.test(`on ${name}, every 201 replays byte for byte after SIGKILL`, options, async (t) => {
    const first = await serviceFor(t, await settings())
    const acknowledged = new Map()
    const sending = times(16, async (sender) => {
      for (let index = 0; first.running; index++) {
        const key = `key ${sender} ${index}`
        const response = await first.create(key, { ...WIDGET, item: key }).catch(() => undefined)
        if (response) acknowledged.set(key, response.text)
      }
    })
    await until(() => acknowledged.size > 1000, 'orders')
    await first.stop('SIGKILL')
    await sending

    const second = await serviceFor(t, { ...first.env, TZ: 'Asia/Kathmandu' })
    const keys = [...acknowledged.keys()]
    const wrong = []
    await inParallel(keys.length, 16, async (index) => {
      const { status, text } = await second.create(keys[index])
      if (status !== 200 || text !== acknowledged.get(keys[index])) wrong.push(text)
    })
    t.strictSame(wrong, [])
    t.equal((await second.create('after')).status, 201)
    t.equal(await second.stop('SIGTERM'), 0)
  })
}

t.test('the embedded database is for one process at a time', async (t) => {
  const first = await serviceFor(t, { DATA_DIR: scratchFolder() })
  await t.rejects(serviceFor(t, first.env), /DATA_DIR: another process is using it/)
  t.equal((await first.create('key')).status, 201)
})

/** Starts the service on an embedded database, after `patch` has had its way with `fs`. */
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

t.test('a commit is synchronous even if the default is off, and a stronger setting stays', POSTGRES, async (t) => {
  const url = await migratedDatabase()
  await sql(
    url,
    `CREATE TABLE seen (n serial, setting text);
     CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
       AS $$ BEGIN INSERT INTO seen (setting) VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
     CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`,
  )
  for (const setting of ['off', 'remote_apply']) {
    const api = await serviceFor(t, {
      DATABASE_URL: urlWith(url, { search: `options=-c synchronous_commit=${setting}` }),
    })
    await api.close('cancel', (await api.create(setting)).body.id, 'key')
  }
  t.strictSame(
    (await sql(url, 'SELECT setting FROM seen ORDER BY n')).map(({ setting }) => setting),
    ['on', 'on', 'remote_apply', 'remote_apply'],
  )
})
