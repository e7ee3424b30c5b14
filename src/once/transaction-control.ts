import { ISOLATIONS, type Isolation } from './options.js'

export interface Statement {
  sql: string
  /** `other` is any statement that does not control the transaction, and `unsupported` one that cannot be nested. */
  kind: keyof typeof KINDS | 'other'
  savepoint?: string
  isolation?: Isolation
  isReadOnly: boolean
}

const KINDS = {
  begin: /^(?:begin|start\s+transaction)\b/i,
  setTransaction: /^set\s+(?:local\s+)?transaction\s+(?!snapshot)/i,
  savepoint: /^savepoint\s+(.+)/is,
  release: /^release\s+(?:savepoint\s+)?(.+)/is,
  rollbackTo: /^rollback\s+(?:(?:work|transaction)\s+)?to\s+(?:savepoint\s+)?(.+)/is,
  commit: /^(?:commit|end)(?:\s+(?:work|transaction))?$/i,
  rollback: /^(?:rollback|abort)(?:\s+(?:work|transaction))?$/i,
  unsupported: /^(?:commit|end|rollback|abort|prepare\s+transaction)\b/i,
}

const ONE_ORDINARY_STATEMENT = /^\s*(?:select|insert|update|delete|with)\b[^;]*(?:;\s*)?$/i
/** Comments, then the kinds of quoted text. Within them a semicolon ends nothing. */
const COMMENT_OR_QUOTED =
  /(--.*|\/\*[^]*?\*\/)|(?<![\w$])e'[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*'|'[^']*'|"[^"]*"|(?<![\w$])\$([a-z_]\w*)?\$[^]*?\$\2\$/gi

/** Splits SQL into its statements if any of them controls the transaction. Otherwise it can be sent as it is. */
export function splitAtTransactionControl(sql: string): Statement[] | undefined {
  if (ONE_ORDINARY_STATEMENT.test(sql)) return undefined
  // The mask has the same length, so that a place in it is a place in the SQL.
  const mask = sql.replace(COMMENT_OR_QUOTED, (text, comment?: string) =>
    comment ? ' '.repeat(text.length) : text.replaceAll(';', '_'),
  )
  const statements = [...mask.matchAll(/[^;\s][^;]*/g)].map(({ 0: words, index }) =>
    classify(words.trimEnd(), sql.slice(index, index + words.length)),
  )
  return statements.some(({ kind }) => kind !== 'other') ? statements : undefined
}

function classify(words: string, sql: string): Statement {
  for (const [kind, pattern] of Object.entries(KINDS)) {
    const match = pattern.exec(words)
    if (!match) continue
    const modes = words.toLowerCase().replace(/\s+/g, ' ')
    return {
      sql,
      kind: kind as Statement['kind'],
      savepoint: match[1]?.startsWith('"') ? match[1].slice(1, -1) : match[1]?.toLowerCase(),
      isolation: ISOLATIONS.find((level) => modes.includes(level)),
      isReadOnly: modes.includes('read only'),
    }
  }
  return { sql, kind: 'other', isReadOnly: false }
}
