import { spawn, type SpawnOptions } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const DEBIAN_POSTGRES = '/usr/lib/postgresql'

/** PATH comes first, so that a run can choose its versions. Debian keeps its servers outside a user's PATH. */
export function findProgram(name) {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort((a, b) => Number(b) - Number(a)) : []
  return [...process.env.PATH.split(delimiter), '/usr/sbin', ...versions.map((v) => join(DEBIAN_POSTGRES, v, 'bin'))]
    .map((folder) => join(folder, name))
    .find(existsSync)
}

/** Options for a test that is skipped, visibly, unless these programs are installed. */
export function needs(...programs) {
  const missing = programs.filter((name) => !findProgram(name))
  return { skip: missing.length > 0 && `needs ${missing.join(', ')}` }
}

/** Postgres and PgBouncer refuse to run as root. */
export function unprivileged(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {}
  const [, uid, gid] = /^nobody:[^:]*:(\d+):(\d+)/m.exec(readFileSync('/etc/passwd', 'utf8'))
  return { uid: Number(uid), gid: Number(gid) }
}

const atExit = []
export const onExit = (undo) => atExit.push(undo)
process.on('exit', () => atExit.reverse().forEach((undo) => undo()))
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'orders-test-'))
  const { uid, gid } = unprivileged()
  if (uid) chownSync(folder, uid, gid)
  onExit(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))
  return folder
}

/** Below the ephemeral range, so that no outgoing connection takes it while its server restarts. */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 32_768)
    const server = createServer().listen(port, '127.0.0.1')
    if (await once(server, 'listening').catch(() => false)) return once(server.close(), 'close').then(() => port)
  }
}

/** Polls until `probe` gives something truthy, and returns that. */
export async function until(probe, what, timeout = 60_000, interval = 20) {
  for (const end = Date.now() + timeout; Date.now() < end; await sleep(interval)) {
    const result = await probe()
    if (result) return result
  }
  throw new Error(`Timed out waiting for ${what}`)
}

export function isListening(port) {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy())
}

const KEPT_OUTPUT = 1_000_000

/** Starts a program with nothing in its environment but PATH, HOME and `env`. It never outlives us. */
export function launch(command, args, { env = {}, killSignal = 'SIGKILL', ...options }: SpawnOptions = {}) {
  // Through env(1), since tap's own runner would otherwise add its loaders to every Node process.
  const variables = Object.entries({ PATH: process.env.PATH, HOME: process.env.HOME, ...env })
  const settings = variables.filter(([, value]) => value !== undefined).map(([name, value]) => `${name}=${value}`)
  const child = spawn('env', ['-i', ...settings, findProgram(command) ?? command, ...args], options)
  onExit(() => child.kill(killSignal))

  const program = {
    pid: child.pid,
    output: '',
    running: true,
    exited: once(child, 'close').then(([code, signal]) => {
      program.running = false
      return code ?? signal
    }),
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal)
      return program.exited
    },
    /** Waits for `probe`, and fails with the program's output if it ends first. */
    ready: (probe) =>
      until(() => {
        if (!program.running) throw new Error(`${command} ended: ${program.output}`)
        return probe()
      }, `${command} to start`),
    peakMemoryMiB: () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024,
  }
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text) => {
      program.output += text
      if (program.output.length > 2 * KEPT_OUTPUT) program.output = program.output.slice(-KEPT_OUTPUT)
    })
  }
  return program
}

/** Runs a program to its end and returns its output, or fails with it. */
export async function run(command, args, options?: SpawnOptions) {
  const program = launch(command, args, options)
  const code = await program.exited
  if (code !== 0) throw new Error(`${command} ended with ${code}: ${program.output}`)
  return program.output
}
