const FEWEST_SETS_PER_MAP = 128

/**
 * A map for entries that come and go quickly. V8 links each table that a Map outgrows to the next one,
 * so once a table is in the old generation, all later entries follow it there. Under load that doubled
 * the time spent collecting garbage. Moving to a new Map now and then breaks the chain.
 */
export class BusyMap<Value> {
  #entries = new Map<string, Value>()
  #sets = 0

  get(key: string): Value | undefined {
    return this.#entries.get(key)
  }

  set(key: string, value: Value): void {
    if (++this.#sets > this.#entries.size + FEWEST_SETS_PER_MAP) {
      this.#entries = new Map(this.#entries)
      this.#sets = 0
    }
    this.#entries.set(key, value)
  }

  delete(key: string): void {
    this.#entries.delete(key)
  }
}
