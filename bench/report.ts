import { readFileSync, writeFileSync } from 'node:fs'
import { format, resolveConfig } from 'prettier'
import { ROOT } from '../test/support/service.js'
import { drawChart } from './chart.js'
import type { Comparison } from './compare.js'

const PAGE = `${ROOT}docs/performance.md`
const FIGURES = /(?<=<!-- figures -->\n)[^]*(?=<!-- end of figures -->)/

/** Prints results as Markdown as they come, and can put them in the docs. */
export class Report {
  readonly #parts: string[] = []
  readonly #charted: Comparison[] = []

  note(text: string): void {
    this.#parts.push(text)
    console.log(`${text}\n`)
  }

  table({ title, rows }: Comparison): void {
    const lines = rows.map(({ name, rate, p99, ratio, spread }, index) => {
      const relative = index === 0 ? '1' : `${ratio.toFixed(2)} (${spread.map((end) => end.toFixed(2)).join('–')})`
      return `| ${name} | ${Math.round(rate).toLocaleString('en')} | ${relative} | ${p99.toFixed(1)} |`
    })
    this.note([`| ${title} | Per second | Ratio | p99, ms |`, '|---|--:|--:|--:|', ...lines].join('\n'))
  }

  chart(comparison: Comparison): void {
    this.#charted.push(comparison)
  }

  async writeDocs(): Promise<void> {
    const page = readFileSync(PAGE, 'utf8').replace(FIGURES, () => `\n${this.#parts.join('\n\n')}\n\n`)
    writeFileSync(PAGE, await format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE }))
    writeFileSync(`${ROOT}docs/performance.svg`, drawChart(this.#charted))
  }
}
