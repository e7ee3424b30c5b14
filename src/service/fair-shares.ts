export interface Usage {
  requests: number
  bodyBytes: number
  responseBytes: number
}

interface Holder {
  name: string
  held: Usage
  holdings: number
}

const nothing = (): Usage => ({ requests: 0, bodyBytes: 0, responseBytes: 0 })

function subtract(from: Usage, { requests, bodyBytes, responseBytes }: Usage): void {
  from.requests -= requests
  from.bodyBytes -= bodyBytes
  from.responseBytes -= responseBytes
}

/**
 * Divides a capacity among holders that are not known in advance, by one rule: a holder may take more while it holds
 * less than is free. One greedy holder stops at a half, two settle at a third each, and so on, which leaves room for a
 * newcomer without taking anything back. Network switches share their buffers this way, as "dynamic thresholds".
 */
export class FairShares {
  readonly capacity: Usage
  readonly total = nothing()
  readonly holders = new Map<string, Holder>()

  constructor(capacity: Usage) {
    this.capacity = capacity
  }

  hold(name: string): Holding {
    const holder = this.holders.getOrInsertComputed(name, () => ({ name, held: nothing(), holdings: 0 }))
    holder.holdings++
    return new Holding(this, holder)
  }
}

/** What one request holds. */
export class Holding {
  readonly #shares: FairShares
  readonly #holder: Holder
  readonly #taken = nothing()
  #isReleased = false

  constructor(shares: FairShares, holder: Holder) {
    this.#shares = shares
    this.#holder = holder
  }

  hasRoom(resource: keyof Usage): boolean {
    const { capacity, total } = this.#shares
    return !this.#isReleased && this.#holder.held[resource] < capacity[resource] - total[resource]
  }

  /** Takes nothing, and returns false, if there is no room or the holding has been released. */
  take(resource: keyof Usage, amount: number): boolean {
    if (!this.hasRoom(resource)) return false
    this.#taken[resource] += amount
    this.#holder.held[resource] += amount
    this.#shares.total[resource] += amount
    return true
  }

  release(): void {
    if (this.#isReleased) return
    this.#isReleased = true
    subtract(this.#holder.held, this.#taken)
    subtract(this.#shares.total, this.#taken)
    if (--this.#holder.holdings === 0) this.#shares.holders.delete(this.#holder.name)
  }
}
