import { scratchFolder } from '../../test/support/programs.ts'
import { startService } from '../../test/support/service.ts'
import { median } from '../compare.ts'
import { migratedDatabase } from '../contenders.ts'
import { options } from '../options.ts'
import type { Report } from '../report.ts'

export async function measure(report: Report): Promise<void> {
  const databaseUrl = await migratedDatabase()
  const seconds: Record<string, number[]> = {}
  for (let round = 0; round < Math.min(options.rounds, 3); round++) {
    const embedded = { DATA_DIR: scratchFolder() }
    const starts = {
      'on Postgres': { DATABASE_URL: databaseUrl },
      'on a new embedded database': embedded,
      'on an existing one': embedded,
    }
    for (const [name, env] of Object.entries(starts)) {
      const start = performance.now()
      const server = await startService(env)
      ;(seconds[name] ??= []).push((performance.now() - start) / 1000)
      await server.stop()
    }
  }
  const figures = Object.entries(seconds).map(([name, all]) => `${median(all).toFixed(1)} s ${name}`)
  report.note(`Start-up takes ${figures.join(', ')}.`)
}
