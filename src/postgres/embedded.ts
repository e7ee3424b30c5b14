import { closeSync, existsSync, fsyncSync, mkdirSync, mkdtempSync, openSync, renameSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { PGLiteSocketServer } from '@electric-sql/pglite-socket'
import { NodeFS } from '@electric-sql/pglite/nodefs'
import { tryLock } from 'fs-native-extensions'
import { connect, type Database } from './database.ts'

interface EmscriptenNodeFiles {
  NODEFS: { stream_ops: { fsync?: (stream: { nfd?: number }) => number } }
}

/** PGlite's Node file system ignores fsync. This hook is not public, which is why PGlite is pinned. */
class DurableFiles extends NodeFS {
  override async init(...options: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...options)
    emscriptenOpts.preRun?.push((module) => {
      ;(module as unknown as EmscriptenNodeFiles).NODEFS.stream_ops.fsync = ({ nfd }) => {
        if (nfd !== undefined) fsyncSync(nfd)
        return 0
      }
    })
    return { emscriptenOpts }
  }
}

// -F turns fsync off, and fdatasync, the default method, never reaches the hook.
const DURABLE_START = [...PGlite.defaultStartParams.filter((flag) => flag !== '-F'), '-c', 'wal_sync_method=fsync']

type CrashHandler = (error: Error) => void

/**
 * Postgres stops when it cannot write its log of commits, as on a full disk. PGlite would then call it again in a loop
 * that never yields, so `onCrash` must end the process before it returns. The next start recovers every commit.
 */
function start(folder: string, onCrash?: CrashHandler): Promise<PGlite> {
  return PGlite.create({
    fs: new DurableFiles(folder),
    startParams: DURABLE_START,
    onStderr(line) {
      const reason = /^[^[]*\[\d+\] (?:PANIC|FATAL): +(.*)/.exec(line)?.[1]
      if (reason) onCrash?.(new Error(`the embedded database has stopped: ${reason}`))
      return false
    },
  })
}

/** Builds a new database beside `folder` and renames it, so that an interrupted start leaves no half of one there. */
async function create(folder: string, onCrash?: CrashHandler): Promise<void> {
  const draft = `${folder}.new`
  rmSync(draft, { recursive: true, force: true })
  const db = await start(draft, onCrash).catch((error: Error) => {
    // The errors of PGlite's file system have no message.
    throw error.message ? error : new Error('the database could not be written: check that the disk has room')
  })
  await db.close()
  renameSync(draft, folder)
}

/** Runs Postgres in this process, behind a private Unix socket, so that the same `pg` code serves it. */
export async function openEmbedded(dataDir: string, onCrash?: CrashHandler): Promise<Database> {
  mkdirSync(dataDir, { recursive: true })
  // Two processes on one folder would silently lose rows. The system frees this lock on a crash.
  const lock = openSync(join(dataDir, 'lock'), 'a')
  if (!tryLock(lock)) {
    closeSync(lock)
    throw new Error('another process is using it; stop that one, or choose another folder')
  }

  const folder = join(dataDir, 'postgres')
  if (!existsSync(folder)) await create(folder, onCrash)
  const db = await start(folder, onCrash)
  const socketDir = mkdtempSync(join(tmpdir(), 'idempotent-orders-'))
  // The second slot lets the pool reconnect while a dropped connection is still closing.
  const server = new PGLiteSocketServer({ db, path: join(socketDir, '.s.PGSQL.5432'), maxConnections: 2 })
  await server.start()

  // PGlite has one session, so the pool has one connection.
  const { pool } = connect({ host: socketDir, port: 5432, user: 'postgres', database: 'postgres', ssl: false, max: 1 })
  const close = async (): Promise<void> => {
    await pool.end()
    await server.stop()
    await db.close()
    rmSync(socketDir, { recursive: true })
    closeSync(lock)
  }
  return { pool, close }
}
