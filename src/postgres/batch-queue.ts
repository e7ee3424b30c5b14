import { timeLeft } from './connection.ts'
import { DatabaseUnavailable, deadlinePassed } from './errors.ts'

/** This many are always worth a batch of their own. */
const FULL_ENOUGH = 24
/** A batch that takes this long may be on a dead connection, so the next stops waiting for it. */
const OVERDUE_MS = 250
/** An item with less than this share of its time left would pass its deadline on to a whole batch. */
const LEAST_TIME_SHARE = 1 / 8

/** Long enough for another replica's batch to commit, and short enough not to hold up other keys. */
const BATCH_LOCK_WAIT_MS = 100
/** What has already failed does its waiting between tries, where it holds no connection. */
const ALONE_LOCK_WAIT_MS = 2

export interface Batch<Item> {
  items: Item[]
  /** That of its oldest item. */
  deadline: number
  lockWaitMs: number
}

export interface BatchOptions<Item, Result> {
  /** Commits all of the items or none, and gives their results in their order. */
  run: (batch: Batch<Item>) => Promise<Result[]>
  largest: number
  mostInFlight: number
  /** A batch that fails runs again in this many parts, and so on, until the item at fault is alone. */
  parts: number
  /** How long an item has when it is new. */
  timeoutMs: number
  /** Bounds a batch by its items' bytes as well as by their number. A larger item has a batch to itself. */
  bytes?: { of: (item: Item) => number; most: number }
  /** Lets tenants share each batch evenly while more is waiting than one batch can hold. */
  tenantOf?: (item: Item) => string
}

interface Entry<Item, Result> {
  item: Item
  resolve: (result: Result) => void
  reject: (error: unknown) => void
}

/**
 * Lets concurrent requests share a round trip and a commit: what arrives while batches are in flight is the next
 * batch. Nothing waits for a batch to fill, so a lone request goes at once.
 */
export class BatchQueue<Item extends { deadline: number }, Result> {
  readonly #options: BatchOptions<Item, Result>
  #waiting: Entry<Item, Result>[] = []
  readonly #inFlight = { batches: 0, items: 0 }

  constructor(options: BatchOptions<Item, Result>) {
    this.#options = options
  }

  get depth(): number {
    return this.#waiting.length
  }

  /** An item that may fail or wait should run `alone`: at once, in a batch of its own that holds up no other. */
  add(item: Item, alone: boolean = false): Promise<Result> {
    return new Promise((resolve, reject) => {
      const entry = { item, resolve, reject }
      if (alone) return this.#sendOutOfTurn([entry])
      const depth = this.#waiting.push(entry)
      if (depth >= FULL_ENOUGH || this.#inFlight.batches > 0) this.#sendNext()
      else if (depth === 1) setImmediate(() => this.#sendNext())
    })
  }

  #sendNext(): void {
    const { mostInFlight, timeoutMs } = this.#options
    const { batches, items } = this.#inFlight
    // A round trip costs much the same whatever it carries. So while other batches are in flight, a small batch waits
    // until it has reached their average size, or until one of them ends.
    if (batches >= mostInFlight || (this.depth < FULL_ENOUGH && this.depth * batches < items)) return
    while (this.#waiting[0] && timeLeft(this.#waiting[0].item.deadline) < timeoutMs * LEAST_TIME_SHARE) {
      this.#waiting.shift()?.reject(deadlinePassed())
    }
    if (this.depth === 0) return

    const entries = this.#takeBatch()
    const releaseSlot = this.#takeSlot(entries.length)
    void this.#run(entries, BATCH_LOCK_WAIT_MS).then((answer) => {
      // The next batch goes before this one is answered, so that Postgres works while Node writes the answers.
      if (this.depth > 0) setImmediate(answer)
      else answer()
      releaseSlot()
    })
  }

  #takeBatch(): Entry<Item, Result>[] {
    const { largest, bytes = { of: () => 1, most: Infinity }, tenantOf = () => '' } = this.#options
    const waiting = this.#waiting
    if (waiting.length <= largest && waiting.reduce((sum, { item }) => sum + bytes.of(item), 0) <= bytes.most) {
      return waiting.splice(0)
    }

    // An entry ranks by the bytes that its tenant has waiting up to and including it, so light tenants come first.
    // The oldest entry comes before them all, or a large one might never get its turn.
    const backlogs = new Map<string, number>()
    const ranked = waiting.map((entry, index) => {
      const backlog = (backlogs.get(tenantOf(entry.item)) ?? 0) + bytes.of(entry.item)
      backlogs.set(tenantOf(entry.item), backlog)
      return { entry, rank: index === 0 ? 0 : backlog }
    })
    const batch = new Set<Entry<Item, Result>>()
    let size = 0
    for (const { entry } of ranked.sort((a, b) => a.rank - b.rank)) {
      size += bytes.of(entry.item)
      if (batch.size === largest || (batch.size > 0 && size > bytes.most)) break
      batch.add(entry)
    }
    this.#waiting = waiting.filter((entry) => !batch.has(entry))
    return [...batch]
  }

  /** Counts a batch as in flight until it is overdue, or the returned function is called. */
  #takeSlot(size: number): () => void {
    let isReleased = false
    const releaseSlot = (): void => {
      if (isReleased) return
      isReleased = true
      clearTimeout(overdue)
      this.#inFlight.batches--
      this.#inFlight.items -= size
      this.#sendNext()
    }
    const overdue = setTimeout(releaseSlot, OVERDUE_MS)
    this.#inFlight.batches++
    this.#inFlight.items += size
    return releaseSlot
  }

  #sendOutOfTurn(entries: Entry<Item, Result>[]): void {
    void this.#run(entries, ALONE_LOCK_WAIT_MS).then((answer) => answer())
  }

  /** Resolves to the function that tells the entries how it went. */
  #run(entries: Entry<Item, Result>[], lockWaitMs: number): Promise<() => void> {
    const items = entries.map(({ item }) => item)
    const deadline = Math.min(...items.map((item) => item.deadline))
    return this.#options.run({ items, deadline, lockWaitMs }).then(
      (results) => () => entries.forEach((entry, index) => entry.resolve(results[index] as Result)),
      (error: unknown) => () => this.#isolate(entries, error),
    )
  }

  /** A failed batch stored nothing, so its parts can run again. Only the item at fault then fails. */
  #isolate(entries: Entry<Item, Result>[], error: unknown): void {
    if (entries.length === 1 || error instanceof DatabaseUnavailable) {
      for (const entry of entries) entry.reject(error)
      return
    }
    // Tenants are parted first, so that one tenant's failing items do not drag another's through every round.
    const { tenantOf = () => '' } = this.#options
    const tenants = new Set(entries.map(({ item }) => tenantOf(item)))
    if (tenants.size > 1) {
      for (const tenant of tenants) this.#sendOutOfTurn(entries.filter(({ item }) => tenantOf(item) === tenant))
      return
    }
    const size = Math.ceil(entries.length / this.#options.parts)
    for (let start = 0; start < entries.length; start += size) this.#sendOutOfTurn(entries.slice(start, start + size))
  }
}
