import { timeLeft } from './connection.js'
import { DatabaseUnavailable } from './errors.js'

/** This many are worth a statement, so they go at once, even beside a batch that is in flight. */
const FULL_ENOUGH = 24
const MOST_IN_FLIGHT = 2

export interface BatchOptions<Job, Result> {
  /** Commits all of the jobs or none. `isAside` marks jobs that have already met a failure. */
  run: (jobs: Job[], isAside: boolean) => Promise<Result[]>
  largest: number
  /** A batch has the deadline of its oldest job, so a job with less time than this must not join one. */
  leastTimeLeftMs: number
}

interface Entry<Job, Result> {
  job: Job
  resolve: (result: Result) => void
  reject: (error: unknown) => void
}

/**
 * Lets concurrent jobs share a round trip and a commit: what arrives while one batch is in flight is
 * the next. There is no timer, so a lone job does not wait.
 */
export class BatchQueue<Job extends { deadline: number }, Result> {
  readonly #options: BatchOptions<Job, Result>
  readonly #waiting: Entry<Job, Result>[] = []
  #inFlight = 0

  constructor(options: BatchOptions<Job, Result>) {
    this.#options = options
  }

  get depth(): number {
    return this.#waiting.length
  }

  add(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      const depth = this.#waiting.push({ job, resolve, reject })
      if (depth >= FULL_ENOUGH) this.#sendNext()
      else if (depth === 1 && this.#inFlight === 0) setImmediate(() => this.#sendNext())
    })
  }

  /** For a job that may fail or wait: it runs alone, and holds up no batch. */
  addAside(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => this.#send([{ job, resolve, reject }], true))
  }

  #sendNext(): void {
    const { largest, leastTimeLeftMs } = this.#options
    while (this.#waiting[0] && timeLeft(this.#waiting[0].job.deadline) < leastTimeLeftMs) {
      this.#waiting.shift()?.reject(new DatabaseUnavailable(new Error('The deadline passed in the queue')))
    }
    if (this.depth === 0 || this.#inFlight >= (this.depth >= FULL_ENOUGH ? MOST_IN_FLIGHT : 1)) return
    this.#inFlight++
    this.#send(this.#waiting.splice(0, largest), false)
  }

  #send(entries: Entry<Job, Result>[], isAside: boolean): void {
    const jobs = entries.map(({ job }) => job)
    const after = (answer: () => void): void => {
      if (!isAside) this.#inFlight--
      // The next batch goes before this one is answered, so that both cores work, unless it is still small.
      if (this.depth >= FULL_ENOUGH / 2) {
        this.#sendNext()
        setImmediate(answer)
      } else {
        answer()
        if (this.depth > 0) setImmediate(() => this.#sendNext())
      }
    }
    this.#options.run(jobs, isAside).then(
      (results) => after(() => entries.forEach((entry, index) => entry.resolve(results[index] as Result))),
      (error: unknown) => after(() => this.#isolate(entries, error)),
    )
  }

  /** A failed batch stored nothing. Halving it finds the job at fault, and only that one fails. */
  #isolate(entries: Entry<Job, Result>[], error: unknown): void {
    if (entries.length === 1 || error instanceof DatabaseUnavailable) {
      for (const entry of entries) entry.reject(error)
      return
    }
    const half = entries.length >> 1
    this.#send(entries.slice(0, half), true)
    this.#send(entries.slice(half), true)
  }
}

/** The deadline that a batch must meet. */
export const earliestDeadline = (jobs: { deadline: number }[]): number => Math.min(...jobs.map((job) => job.deadline))
