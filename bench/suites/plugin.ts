import { migration } from 'idempotent-orders/once'
import { sql } from '../../test/support/sql.ts'
import { compare, loading, replaying, type Measure } from '../compare.ts'
import { emptyDatabase, rival, type Contender } from '../contenders.ts'
import type { Report } from '../report.ts'
import { creates } from '../requests.ts'
import type { Request } from '../wrk.ts'

const PAIRS = 5000

const SCHEMA = `
  CREATE TABLE accounts (id integer PRIMARY KEY, balance bigint NOT NULL CHECK (balance >= 0));
  CREATE TABLE outbox (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, recipient integer NOT NULL, message text NOT NULL);
  CREATE TABLE transfers (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sender integer NOT NULL REFERENCES accounts, recipient integer NOT NULL REFERENCES accounts, amount integer NOT NULL);
  INSERT INTO accounts SELECT n, 1e9 FROM generate_series(0, ${2 * PAIRS}) n;
  ANALYZE accounts`

async function wallet(variant: string): Promise<Contender> {
  const url = await emptyDatabase()
  await sql(url, migration + SCHEMA)
  const keys = variant === 'dbos' ? 'dbos.transaction_completion, dbos.workflow_status' : 'idempotency_keys'
  return rival('wallet', variant, url, `transfers, outbox, ${keys}`)
}

/** Neighbouring requests are between different accounts, so that none waits for another's rows. */
const transfers = (path: string, count: number, key?: (index: number) => string): Request[] =>
  creates({ path, key, order: (index) => ({ from: 2 * index, to: 2 * index + 1, amount: 1 + (index % 50) }) }, count)

export async function measure(report: Report): Promise<void> {
  const contenders = Object.entries({
    'Redis peer': await wallet('redis'),
    Plugin: await wallet('plugin'),
    'Plugin with `batch: true`': await wallet('batch'),
    '`once`': await wallet('once'),
    DBOS: await wallet('dbos'),
  })
  const counted = 'transfers'

  for (const [title, path] of [
    ['One insert', '/insert'],
    ['A transfer of four statements', '/transfer'],
  ] as const) {
    const requests = transfers(path, PAIRS)
    const cases = contenders.map(([name, contender]) => [
      name,
      loading(contender, requests, { status: 201, addsRows: true, counted, before: contender.reset }),
    ])
    const comparison = await compare(title, Object.fromEntries(cases))
    report.table(comparison)
    const rateOf = (name: string): number => comparison.rows.find((row) => row.name === name)?.rate ?? NaN
    report.note(
      `That is ${(rateOf('Plugin') / rateOf('DBOS')).toFixed(1)} times DBOS's rate with the plugin's defaults.`,
    )
  }

  const known = transfers('/transfer', 1000, (index) => `known-${index}`)
  const replays: Record<string, Measure> = {}
  for (const [name, contender] of contenders) {
    replays[name] = await replaying(contender, known, { counted, status: name === 'DBOS' ? 201 : 200 })
  }
  report.table(await compare('Replays of a transfer', replays))
}
