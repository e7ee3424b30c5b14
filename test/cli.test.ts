import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import t from 'tap'
import { metric } from './service/observe.ts'
import { serviceFor } from './support/api.ts'
import { POSTGRES } from './support/database.ts'
import { send } from './support/http.ts'
import { freePort, launch, scratchFolder, until } from './support/programs.ts'
import { CLI, ROOT, SECRET } from './support/service.ts'
import { holdKey } from './support/sql.ts'

async function cli(args, env = {}) {
  const program = launch(process.execPath, [CLI, ...args], { env, cwd: scratchFolder() })
  return { code: await program.exited, output: program.output }
}

t.test('--help and --version', async (t) => {
  t.match(await cli(['--help'], { PORT: 'bad' }), { code: 0, output: /migrate[^]*GATEWAY_SECRET/ })
  t.strictSame(await cli(['--version']), {
    code: 0,
    output: `${JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8')).version}\n`,
  })
})

t.test('a bad setting stops the start with one line that names it, and shows no secret', async (t) => {
  const closedPort = await freePort()
  const cases: [string, object, string[]?][] = [
    ['PORT', { PORT: 'http' }],
    ['PORT', { PORT: 70_000 }],
    ['HOST', { HOST: '0.0.0.0' }],
    ['GATEWAY_SECRET', { GATEWAY_SECRET: `${SECRET},hunter2` }],
    ['GATEWAY_SECRET', { GATEWAY_SECRET: SECRET }],
    ['DATABASE_URL', { DATABASE_URL: 'mysql://user:hunter2@127.0.0.1/db' }],
    ['DATABASE_URL', { DATABASE_URL: `postgres://user:hunter2@127.0.0.1:${closedPort}/db` }],
    ['DATABASE_URL', {}, ['migrate']],
    ['DATA_DIR', { DATA_DIR: `${CLI}/data` }],
    ['BASE_PATH', { BASE_PATH: 'shop' }],
    ['CORS_ORIGINS', { CORS_ORIGINS: '*' }],
    ['CORS_ORIGINS', { CORS_ORIGINS: 'https://shop.example:port' }],
    ['CORS_ORIGINS', { CORS_ORIGINS: 'https://shop.example:99999' }],
    ['MIGRATE', { MIGRATE: 'no' }],
    ['DATABASE_POOL_SIZE', { DATABASE_POOL_SIZE: 0 }],
    ['LOG_LEVEL', { LOG_LEVEL: 'loud' }],
    ['"start"', {}, ['start']],
    ['--port', {}, ['--port']],
  ]
  for (const [named, env, args = []] of cases) {
    const { code, output } = await cli(args, env)
    t.strictSame([code, output.trim().split('\n').length, output.includes(named)], [1, 1, true], output)
    t.notMatch(output, 'hunter2')
  }
})

t.test('on SIGTERM, /readyz fails, a request in flight finishes, and the process exits 0', POSTGRES, async (t) => {
  const api = await serviceFor(t)
  await Promise.all([api.create('leaves'), api.create('idle connections')])
  const release = await holdKey(api.env.DATABASE_URL, 'default', 'in flight')
  const inFlight = api.create('in flight')
  await until(() => metric(api, 'open_requests'), 'the request to arrive')

  const start = performance.now()
  const exited = api.stop('SIGTERM')
  await until(() => api.output.includes('Stopping'), 'the drain')
  const statusOf = async (path) => (await send(api.url + path)).status
  t.strictSame(await Promise.all(['/readyz', '/healthz'].map(statusOf)), [503, 200])
  await sleep(2000)
  await release('ROLLBACK')
  t.hasStrict(await inFlight, { status: 201, headers: { connection: 'close' } })
  t.equal(await exited, 0)
  t.ok(performance.now() - start < 10_000)
})
