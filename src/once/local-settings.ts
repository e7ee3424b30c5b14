import type { Connection } from '../postgres/connection.js'

const SET_LOCAL =
  /(?:^|;|\*\/)\s*set\s+local\s+(time\s+zone|[\w."]+)|\bset_config\s*\(\s*(?:'([^']+)'|\$(\d+))(?![^;()]*,\s*false\s*\))/gi

/** The settings that some SQL changes until the end of its transaction. */
export function localSettingsIn(sql: string, values: unknown[] = []): string[] {
  return [...sql.matchAll(SET_LOCAL)].map(([, word, quoted, parameter]) =>
    word ? word.replace(/[\s"]/g, '') : (quoted ?? String(values[Number(parameter) - 1])),
  )
}

/**
 * What an inner transaction has changed with `SET LOCAL`. Postgres keeps that after a savepoint's release, so a role or
 * a tenant that was meant for the inner transaction would pass to the rest of the function.
 */
export class LocalSettings {
  readonly #before = new Map<string, string>()

  async remember(connection: Connection, names: string[]): Promise<void> {
    for (const name of names.filter((name) => !this.#before.has(name))) {
      const { rows } = await connection.query<{ value: string | null }>('SELECT current_setting($1, true) AS value', [
        name,
      ])
      this.#before.set(name, rows[0]?.value ?? '')
    }
  }

  async restore(connection: Connection): Promise<void> {
    for (const [name, value] of this.#before) await connection.query('SELECT set_config($1, $2, true)', [name, value])
  }
}
