import type { Comparison } from './compare.ts'

const [WIDTH, BAR_START, LONGEST_BAR, LINE] = [720, 130, 460, 26]

/** A bar for each row's rate, all on one scale. */
export function drawChart(comparisons: Comparison[]): string {
  const fastest = Math.max(...comparisons.flatMap(({ rows }) => rows.map(({ rate }) => rate)))
  const shapes: string[] = []
  let y = 0
  for (const { title, rows } of comparisons) {
    shapes.push(`<text x="12" y="${(y += LINE + 6)}" font-weight="bold">${title}, per second</text>`)
    for (const { name, rate, ratio } of rows) {
      const length = Math.round((rate / fastest) * LONGEST_BAR)
      y += LINE
      shapes.push(
        `<text x="12" y="${y}">${name}</text>`,
        `<rect x="${BAR_START}" y="${y - 14}" width="${length}" height="18" fill="${name === 'This service' ? '#1a7f37' : '#afb8c1'}"/>`,
        `<text x="${BAR_START + length + 8}" y="${y}">${Math.round(rate).toLocaleString('en')} (${ratio.toFixed(1)}×)</text>`,
      )
    }
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y + 20}" font-family="sans-serif" font-size="14">
<rect width="100%" height="100%" fill="#fff"/>
${shapes.join('\n')}
</svg>
`
}
