import type { Connection } from '../postgres/connection.ts'
import { masked } from './transaction-control.ts'

const SET_LOCAL = /(?:^|;)\s*set\s+local\s+(time\s+zone|session\s+authorization|[\w."]+)/
/** A whole argument that is a literal or a parameter, with or without a cast. */
const GIVEN_NAME = /(?:cast\s*\(\s*)?(?:'([^']+)'|\$(\d+))(?:::\w+|\s+as\s+\w+\s*\))?\s*(?=,)/
/** The call's last argument is not `false`, with which the setting would be meant to outlast the transaction. */
const NOT_FOR_THE_SESSION = /(?![^;()]*(?:\([^;()]*\)[^;()]*)*,\s*false\s*\))/
const LOCAL_SETTING = new RegExp(
  String.raw`${SET_LOCAL.source}|\bset_config\s*\(\s*(?:${GIVEN_NAME.source})?${NOT_FOR_THE_SESSION.source}`,
  'gi',
)

/** Null if Postgres has yet to hear of the setting, as of an extension that has not loaded. Setting that resets it. */
type Value = string | null

/** The settings for which `SET` has words of its own. */
const SPELLINGS = new Map([
  ['time zone', 'timezone'],
  ['session authorization', 'session_authorization'],
  ['schema', 'search_path'],
])

/** The settings that some SQL changes until the end of its transaction. A name that the SQL computes is `undefined`. */
export function localSettingsIn(sql: string, values: unknown[] = []): (string | undefined)[] {
  return [...masked(sql).matchAll(LOCAL_SETTING)].map(([, words, quoted, parameter]) => {
    if (!words && !quoted && !parameter) return undefined
    const name = (words ?? quoted ?? String(values[Number(parameter) - 1])).toLowerCase()
    return SPELLINGS.get(name.replace(/\s+/, ' ')) ?? name.replaceAll('"', '')
  })
}

/**
 * What an inner transaction has changed with `SET LOCAL`. Postgres keeps that until the outer transaction ends, so a
 * role or a tenant that was meant for the inner one would pass to every other query of the function.
 */
export class LocalSettings {
  readonly #values = new Map<string, { outer: Value; inner: Value }>()
  /** It has changed a setting whose name its SQL computed, and which therefore cannot be put back. */
  hasUnknown = false

  /** Call it while this transaction's settings are in force, before it changes those in `names`. */
  async remember(connection: Connection, names: (string | undefined)[]): Promise<void> {
    this.hasUnknown ||= names.includes(undefined)
    for (const name of names) {
      if (name === undefined || this.#values.has(name)) continue
      const outer = await valueOf(connection, name)
      this.#values.set(name, { outer, inner: outer })
    }
  }

  /** Puts this transaction's settings back in force. */
  async enter(connection: Connection): Promise<void> {
    for (const [name, values] of this.#values) values.outer = await replace(connection, name, values.inner)
  }

  /** Takes them out of force in reverse order, because a role may lack the right to undo what was set before it. */
  async leave(connection: Connection): Promise<void> {
    for (const [name, values] of [...this.#values].reverse())
      values.inner = await replace(connection, name, values.outer)
  }
}

/** Returns the value that the setting had. */
async function replace(connection: Connection, name: string, value: Value): Promise<Value> {
  const before = await valueOf(connection, name)
  await connection.query('SELECT set_config($1, $2, true)', [name, value])
  return before
}

async function valueOf(connection: Connection, name: string): Promise<Value> {
  const { rows } = await connection.query<{ value: Value }>('SELECT current_setting($1, true) AS value', [name])
  return rows[0]?.value ?? null
}
