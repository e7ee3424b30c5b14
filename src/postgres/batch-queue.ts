import { timeLeft } from './connection.js'
import { DatabaseUnavailable } from './errors.js'

/** This many are always worth a batch of their own. */
const FULL_ENOUGH = 24
/** A batch that takes this long may be on a dead connection, so the next stops waiting for it. */
const OVERDUE_MS = 250
/** A job with less than this share of its time left would pass its deadline on to a whole batch. */
const LEAST_TIME_SHARE = 1 / 8

/** Long enough for another replica's batch to commit, and short enough not to hold up other keys. */
const BATCH_LOCK_WAIT_MS = 100
/** What has already failed does its waiting between tries, where it holds no connection. */
const ASIDE_LOCK_WAIT_MS = 2

export interface Batch<Job> {
  jobs: Job[]
  /** That of its oldest job. */
  deadline: number
  lockWaitMs: number
}

export interface BatchOptions<Job, Result> {
  /** Commits all of the jobs or none. */
  run: (batch: Batch<Job>) => Promise<Result[]>
  largest: number
  mostInFlight: number
  /** A batch that fails runs again in this many parts, and so on, until the job at fault is alone. */
  parts: number
  /** How long a job has when it is new. */
  timeoutMs: number
}

interface Entry<Job, Result> {
  job: Job
  resolve: (result: Result) => void
  reject: (error: unknown) => void
}

/**
 * Lets concurrent jobs share a round trip and a commit: what arrives while batches are in flight is
 * the next. Nothing waits for a batch to fill, so a lone job goes at once.
 */
export class BatchQueue<Job extends { deadline: number }, Result> {
  readonly #options: BatchOptions<Job, Result>
  readonly #waiting: Entry<Job, Result>[] = []
  readonly #inFlight = { batches: 0, jobs: 0 }

  constructor(options: BatchOptions<Job, Result>) {
    this.#options = options
  }

  get depth(): number {
    return this.#waiting.length
  }

  /** A job that may fail or wait goes aside: it runs at once and alone, and holds up no batch. */
  add(job: Job, isAside: boolean): Promise<Result> {
    return new Promise((resolve, reject) => {
      const entry = { job, resolve, reject }
      if (isAside) return this.#sendAside([entry])
      const depth = this.#waiting.push(entry)
      if (depth >= FULL_ENOUGH || this.#inFlight.batches > 0) this.#sendNext()
      else if (depth === 1) setImmediate(() => this.#sendNext())
    })
  }

  #sendNext(): void {
    const { largest, mostInFlight, timeoutMs } = this.#options
    const { batches, jobs } = this.#inFlight
    // Beside other batches, one goes only when it is as large as they are. That keeps them even at any load.
    if (batches >= mostInFlight || (this.depth < FULL_ENOUGH && this.depth * batches < jobs)) return
    while (this.#waiting[0] && timeLeft(this.#waiting[0].job.deadline) < timeoutMs * LEAST_TIME_SHARE) {
      this.#waiting.shift()?.reject(new DatabaseUnavailable(new Error('The deadline passed in the queue')))
    }
    if (this.depth === 0) return

    const entries = this.#waiting.splice(0, largest)
    const makeWay = this.#takeTurn(entries.length)
    void this.#run(entries, BATCH_LOCK_WAIT_MS).then((answer) => {
      // The next batch goes before this one is answered, so that both cores work.
      if (this.depth > 0) setImmediate(answer)
      else answer()
      makeWay()
    })
  }

  /** Counts a batch as in flight until it is overdue, or the returned function is called. */
  #takeTurn(size: number): () => void {
    let isOver = false
    const makeWay = (): void => {
      if (isOver) return
      isOver = true
      clearTimeout(overdue)
      this.#inFlight.batches--
      this.#inFlight.jobs -= size
      this.#sendNext()
    }
    const overdue = setTimeout(makeWay, OVERDUE_MS)
    this.#inFlight.batches++
    this.#inFlight.jobs += size
    return makeWay
  }

  #sendAside(entries: Entry<Job, Result>[]): void {
    void this.#run(entries, ASIDE_LOCK_WAIT_MS).then((answer) => answer())
  }

  /** Resolves to the function that tells the entries how it went. */
  #run(entries: Entry<Job, Result>[], lockWaitMs: number): Promise<() => void> {
    const jobs = entries.map(({ job }) => job)
    const deadline = Math.min(...jobs.map((job) => job.deadline))
    return this.#options.run({ jobs, deadline, lockWaitMs }).then(
      (results) => () => entries.forEach((entry, index) => entry.resolve(results[index] as Result)),
      (error: unknown) => () => this.#isolate(entries, error),
    )
  }

  /** A failed batch stored nothing, so its parts can run again. Only the job at fault then fails. */
  #isolate(entries: Entry<Job, Result>[], error: unknown): void {
    if (entries.length === 1 || error instanceof DatabaseUnavailable) {
      for (const entry of entries) entry.reject(error)
      return
    }
    const size = Math.ceil(entries.length / this.#options.parts)
    for (let start = 0; start < entries.length; start += size) this.#sendAside(entries.slice(start, start + size))
  }
}
