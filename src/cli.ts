#!/usr/bin/env node
import { parseArgs } from 'node:util'
import { setFlagsFromString } from 'node:v8'
import { migrateOnly, serve } from './service/commands.ts'
import { readSettings, SETTINGS_HELP, version } from './service/settings.ts'

const HELP = `Usage: idempotent-orders [command]

Commands:
  serve               apply pending migrations, then serve (the default)
  migrate             apply pending migrations and exit; needs DATABASE_URL

Options:
  -h, --help          show this text
  -v, --version       show the version

Environment (without DATABASE_URL, an embedded database is used):
${SETTINGS_HELP}`

const STOP_LIMIT_MS = 14_000
const LOG_FLUSH_MS = 1000

const MEMORY_CHECK_MS = 100
const HIGH_MEMORY_BYTES = 256 * 1024 * 1024

function fail(error: Error): never {
  console.error(`idempotent-orders: ${error.message.split('\n')[0]}`)
  process.exit(1)
}

/** Leaves the process free to end sooner by itself. */
const exitWithin = (milliseconds: number): unknown => setTimeout(() => process.exit(0), milliseconds).unref()

/** All of the service's V8 tuning. It is here, and not on the command line, so that every way to start has it. */
function tuneGarbageCollector(): void {
  // Requests that wait for a batch can pass for long-lived. V8 would then put all later ones straight
  // into the old generation, and the process would stay a fifth slower for the rest of its life.
  setFlagsFromString('--no-allocation-site-pretenuring')
  // On a machine with much memory, V8 would let the old generation reach four times its live size between collections.
  setFlagsFromString('--heap-growing-percent=100')
  // Even so, a flood of large bodies or pages leaves enough garbage to take the process past 512 MiB. Collecting it
  // sooner costs CPU, so that is done only while memory is high.
  setInterval(() => {
    const isHigh = process.memoryUsage.rss() > HIGH_MEMORY_BYTES
    setFlagsFromString(isHigh ? '--memory-saver-mode' : '--no-memory-saver-mode')
  }, MEMORY_CHECK_MS).unref()
}

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { help: { type: 'boolean', short: 'h' }, version: { type: 'boolean', short: 'v' } },
  })
  if (values.help) return console.log(HELP)
  if (values.version) return console.log(version)

  const command = positionals.join(' ') || 'serve'
  if (command === 'migrate') {
    const applied = await migrateOnly(readSettings(process.env))
    return console.log(applied.length ? `Applied ${applied.join(', ')}` : 'No pending migrations')
  }
  if (command !== 'serve') throw new Error(`unknown command "${command}"; see --help`)

  tuneGarbageCollector()
  // Listening from the start, and for good: npm forwards a Ctrl-C that the terminal has already sent.
  const signalled = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve))
  // A silent database must not hold up the exit. Whatever was acknowledged has committed.
  void signalled.then(() => exitWithin(STOP_LIMIT_MS))
  const stop = await serve(readSettings(process.env), fail)
  await signalled
  await stop()
  // Nor must log lines that nobody reads.
  exitWithin(LOG_FLUSH_MS)
}

main().catch(fail)
