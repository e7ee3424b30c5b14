import { ISOLATIONS, type Isolation } from './options.ts'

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
const DO_BLOCK = /\bdo\s*(?:language\b|e?['$]|--|\/\*)/i
/** A line comment, the start of a block comment, or one of the kinds of quoted text. */
const COMMENT_OR_QUOTED =
  /(--.*|\/\*)|(?<![\w$])e'[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*'|'[^']*'|"[^"]*"|(?<![\w$])\$([a-z_]\w*)?\$[^]*?\$\2\$/gi

/** Blanks the comments and hides the punctuation in quoted text. A place in the result is the same place in the SQL. */
export function masked(sql: string): string {
  const pattern = new RegExp(COMMENT_OR_QUOTED)
  // The quoted text of a DO block is code that runs, so its calls must stay in sight.
  const punctuation = DO_BLOCK.test(sql) ? /;/g : /[;()]/g
  let mask = ''
  for (let match = pattern.exec(sql); match; match = pattern.exec(sql)) {
    const { 0: text, 1: comment, index } = match
    if (comment === '/*') pattern.lastIndex = endOfComment(sql, index)
    mask +=
      sql.slice(mask.length, index) + (comment ? ' '.repeat(pattern.lastIndex - index) : text.replace(punctuation, '_'))
  }
  return mask + sql.slice(mask.length)
}

/** Block comments nest in Postgres. */
function endOfComment(sql: string, start: number): number {
  let depth = 0
  for (const { 0: mark, index } of sql.slice(start).matchAll(/\/\*|\*\//g)) {
    depth += mark === '/*' ? 1 : -1
    if (depth === 0) return start + index + mark.length
  }
  return sql.length
}

/** Splits SQL into its statements if any of them controls the transaction. Otherwise it can be sent as it is. */
export function splitAtTransactionControl(sql: string): Statement[] | undefined {
  if (ONE_ORDINARY_STATEMENT.test(sql)) return undefined
  const statements = [...masked(sql).matchAll(/[^;\s][^;]*/g)].map(({ 0: words, index }) =>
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
