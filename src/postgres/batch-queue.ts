import { timeLeft } from './connection.js'
import { DatabaseUnavailable } from './errors.js'

/** This many are worth a statement, so they go at once, even beside a batch that is in flight. */
const FULL_ENOUGH = 24
const MOST_IN_FLIGHT = 2

export interface Batch<Job> {
  jobs: Job[]
  /** That of its oldest job. */
  deadline: number
  /** Whether it runs outside the queue, where it holds up no other batch. */
  isAside: boolean
}

export interface BatchOptions<Job, Result> {
  /** Commits all of the jobs or none. */
  run: (batch: Batch<Job>) => Promise<Result[]>
  largest: number
  /** How long a job has when it is new. */
  timeoutMs: number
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

  /** A job that may fail or wait goes aside: it runs at once, and alone. */
  add(job: Job, isAside: boolean): Promise<Result> {
    return new Promise((resolve, reject) => {
      const entry = { job, resolve, reject }
      if (isAside) return this.#send([entry], true)
      const depth = this.#waiting.push(entry)
      if (depth >= FULL_ENOUGH) this.#sendNext()
      else if (depth === 1 && this.#inFlight === 0) setImmediate(() => this.#sendNext())
    })
  }

  #sendNext(): void {
    const { largest, timeoutMs } = this.#options
    // A job that is nearly out of time would pass its deadline on to a whole batch.
    while (this.#waiting[0] && timeLeft(this.#waiting[0].job.deadline) < timeoutMs / 8) {
      this.#waiting.shift()?.reject(new DatabaseUnavailable(new Error('The deadline passed in the queue')))
    }
    if (this.depth === 0 || this.#inFlight >= (this.depth >= FULL_ENOUGH ? MOST_IN_FLIGHT : 1)) return
    this.#inFlight++
    this.#send(this.#waiting.splice(0, largest), false)
  }

  #send(entries: Entry<Job, Result>[], isAside: boolean): void {
    const jobs = entries.map(({ job }) => job)
    const deadline = Math.min(...jobs.map((job) => job.deadline))
    const after = (answer: () => void): void => {
      if (!isAside) this.#inFlight--
      if (this.depth === 0) return answer()
      // The next batch goes before this one is answered, so that both cores work.
      this.#sendNext()
      setImmediate(answer)
    }
    this.#options.run({ jobs, deadline, isAside }).then(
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
