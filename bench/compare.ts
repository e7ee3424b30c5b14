import { setTimeout as sleep } from 'node:timers/promises'
import { times } from '../test/support/http.ts'
import type { Contender } from './contenders.ts'
import { options } from './options.ts'
import { scriptOf, sendEach, wrk, type Load, type Request } from './wrk.ts'

export interface Figures {
  name: string
  rate: number
  p99: number
  /** Against the first case in the same round: the median, the least and the most. */
  ratio: number
  spread: [number, number]
  extras: Record<string, number>
}

export interface Comparison {
  title: string
  rows: Figures[]
}

export type Measure = () => Promise<Load>

export const percentile = (values: number[], percent: number): number =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length * percent) / 100)] ?? NaN
export const median = (values: number[]): number => percentile(values, 50)

/** How many milliseconds `work` takes. */
export async function duration(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** Has `workers` repeat `step` for as long as `load` lasts, and returns what `load` does. */
export async function meanwhile<Result>(
  load: Promise<Result>,
  workers: number,
  step: (worker: number) => Promise<unknown>,
): Promise<Result> {
  let lasts = true
  const repeating = times(workers, async (worker: number) => {
    while (lasts) await step(worker)
  })
  return (await Promise.all([load.finally(() => (lasts = false)), repeating]))[0]
}

/** Runs the cases in turn, round after round, so that the machine's moods fall on all alike. */
export async function compare(title: string, cases: Record<string, Measure>): Promise<Comparison> {
  const runs = Object.entries(cases).map(([name, measure]) => ({ name, measure, loads: [] as Load[] }))
  // Round 0 warms up, and is not counted.
  for (let round = 0; round <= options.rounds; round++) {
    for (const { measure, loads } of round % 2 ? runs : runs.toReversed()) {
      const load = await measure()
      if (round > 0) loads.push(load)
    }
  }
  const rows = runs.map(({ name, loads }): Figures => {
    const ratios = loads.map(({ rate }, round) => rate / (runs[0]?.loads[round]?.rate ?? NaN))
    const [rate, p99] = [median(loads.map((load) => load.rate)), median(loads.map((load) => load.p99))]
    const extras = Object.keys(loads[0]?.extras ?? {}).map((column) => [
      column,
      median(loads.map((load) => load.extras?.[column] ?? NaN)),
    ])
    const spread: Figures['spread'] = [Math.min(...ratios), Math.max(...ratios)]
    return { name, rate, p99, ratio: median(ratios), spread, extras: Object.fromEntries(extras) }
  })
  return { title, rows }
}

interface Expectation {
  status: number
  /** Whether each answer stands for one more row in `counted`. Otherwise there must be no more. */
  addsRows: boolean
  counted?: string
  connections?: number
  before?: () => Promise<unknown>
}

/** Fails unless the rows that `run` adds agree with its answers. */
export async function checkingRows(
  contender: Contender,
  { addsRows, counted = 'orders', connections = 64 }: Omit<Expectation, 'status' | 'before'>,
  run: () => Promise<Load>,
): Promise<Load> {
  const rowsBefore = await contender.count(counted)
  const load = await run()
  // wrk leaves with a request open on each connection, and those may still commit.
  let rows = await contender.count(counted)
  for (let earlier = NaN; rows !== earlier; rows = await contender.count(counted)) {
    earlier = rows
    await sleep(100)
  }
  const added = rows - rowsBefore
  const [least, most] = addsRows ? [load.answers, load.answers + connections] : [0, 0]
  if (added < least || added > most) throw new Error(`${load.answers} answers, but ${added} more rows in ${counted}`)
  return load
}

/** Loads a contender with wrk, and checks its statuses and its rows. */
export function loading(contender: Contender, requests: Request[], expectation: Expectation): Measure {
  const { status, connections = 64, before } = expectation
  const script = scriptOf(requests)
  return async () => {
    await before?.()
    return checkingRows(contender, expectation, () => wrk(contender.url, script, status, connections))
  }
}

/** First-time creates on an emptied table. */
export const creating = (contender: Contender, requests: Request[], connections?: number): Measure =>
  loading(contender, requests, { status: 201, addsRows: true, connections, before: contender.reset })

/** Sends each request once, and then measures their repeats. */
export async function replaying(
  contender: Contender,
  requests: Request[],
  expectation: Partial<Expectation> = {},
): Promise<Measure> {
  await sendEach(contender.url, requests)
  return loading(contender, requests, { status: 200, addsRows: false, ...expectation })
}
