export interface Usage {
  requests: number
  bodyBytes: number
  responseBytes: number
}

/** What one request holds. */
export interface Holding {
  hasRoom: (resource: keyof Usage) => boolean
  /** Takes nothing, and returns false, if there is no room or the holding has been released. */
  take: (resource: keyof Usage, amount: number) => boolean
  release: () => void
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
  readonly total = nothing()
  readonly #holders = new Map<string, { held: Usage; holdings: number }>()

  constructor(private readonly capacity: Usage) {}

  hold(name: string): Holding {
    const holder = this.#holders.get(name) ?? { held: nothing(), holdings: 0 }
    if (holder.holdings++ === 0) this.#holders.set(name, holder)
    const taken = nothing()
    let isReleased = false

    const hasRoom: Holding['hasRoom'] = (resource) =>
      !isReleased && holder.held[resource] < this.capacity[resource] - this.total[resource]
    return {
      hasRoom,
      take: (resource, amount) => {
        if (!hasRoom(resource)) return false
        taken[resource] += amount
        holder.held[resource] += amount
        this.total[resource] += amount
        return true
      },
      release: () => {
        if (isReleased) return
        isReleased = true
        subtract(holder.held, taken)
        subtract(this.total, taken)
        if (--holder.holdings === 0) this.#holders.delete(name)
      },
    }
  }
}
