import { readFileSync, writeFileSync } from 'node:fs'
import { format, resolveConfig } from 'prettier'
import { ROOT } from '../test/support/service.ts'
import { drawChart } from './chart.ts'
import type { Comparison } from './compare.ts'

const PAGE = `${ROOT}docs/performance.md`

export const whole = (value: number): string => Math.round(value).toLocaleString('en')

/** Prints one suite's results as Markdown as they come, and can put them in that suite's part of the docs. */
export class Report {
  readonly suite: string
  readonly #parts: string[] = []
  readonly #charted: Comparison[] = []

  constructor(suite: string) {
    this.suite = suite
  }

  note(text: string): void {
    this.#parts.push(text)
    console.log(`${text}\n`)
  }

  /** A name and some figures in each row. */
  grid(headings: string[], rows: string[][]): void {
    const alignment = headings.map((_, column) => (column === 0 ? '---' : '--:'))
    this.note([headings, alignment, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n'))
  }

  table({ title, rows }: Comparison): void {
    this.grid(
      [title, 'Per second', 'Ratio', 'p99, ms', ...Object.keys(rows[0]?.extras ?? {})],
      rows.map(({ name, rate, p99, ratio, spread, extras }, index) => [
        name,
        whole(rate),
        index === 0 ? '1' : `${ratio.toFixed(2)} (${spread.map((end) => end.toFixed(2)).join('–')})`,
        p99.toFixed(1),
        ...Object.values(extras).map(whole),
      ]),
    )
  }

  /** A table that is also drawn. The chart is one file, so only one suite may do this. */
  chartedTable(comparison: Comparison): void {
    this.table(comparison)
    this.#charted.push(comparison)
  }

  async writeDocs(): Promise<void> {
    const figures = new RegExp(`(?<=<!-- figures: ${this.suite} -->\n)[^]*?(?=<!-- end of figures -->)`)
    const before = readFileSync(PAGE, 'utf8')
    if (!figures.test(before)) throw new Error(`${PAGE} has no <!-- figures: ${this.suite} -->`)
    const page = before.replace(figures, () => `\n${this.#parts.join('\n\n')}\n\n`)
    writeFileSync(PAGE, await format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE }))
    if (this.#charted.length > 0) writeFileSync(`${ROOT}docs/performance.svg`, drawChart(this.#charted))
  }
}
