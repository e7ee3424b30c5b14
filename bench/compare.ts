import { setTimeout as sleep } from 'node:timers/promises'
import type { Contender } from './contenders.js'
import { options } from './options.js'
import { wrk, type Load, type Request } from './wrk.js'

export interface Figures {
  name: string
  rate: number
  p99: number
  /** Against the first case in the same round: the median, the least and the most. */
  ratio: number
  spread: [number, number]
}

export interface Comparison {
  title: string
  rows: Figures[]
}

export type Measure = () => Promise<Load>

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN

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
    return { name, rate, p99, ratio: median(ratios), spread: [Math.min(...ratios), Math.max(...ratios)] }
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

/** Loads a contender with wrk, and fails unless its rows agree with its answers. */
export function loading(
  contender: Contender,
  requests: Request[],
  { status, addsRows, counted = 'orders', connections = 64, before }: Expectation,
): Measure {
  return async () => {
    await before?.()
    const rowsBefore = await contender.count(counted)
    const load = await wrk(contender.url, requests, status, connections, options.seconds)
    // wrk leaves with a request open on each connection, and those may still commit.
    await sleep(300)
    const added = (await contender.count(counted)) - rowsBefore
    const [least, most] = addsRows ? [load.answers, load.answers + connections] : [0, 0]
    if (added < least || added > most) throw new Error(`${load.answers} answers, but ${added} more rows in ${counted}`)
    return load
  }
}

/** First-time creates on an emptied table. */
export const creating = (contender: Contender, requests: Request[], connections?: number): Measure =>
  loading(contender, requests, { status: 201, addsRows: true, connections, before: contender.reset })
