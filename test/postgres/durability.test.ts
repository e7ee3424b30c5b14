import { join } from 'node:path'
import t from 'tap'
import { serviceFor, WIDGET } from '../support/api.ts'
import { migratedDatabase, POSTGRES } from '../support/database.ts'
import { inParallel, times } from '../support/http.ts'
import { scratchFolder, until } from '../support/programs.ts'
import { sql, urlWith } from '../support/sql.ts'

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
