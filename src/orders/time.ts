/** A space stands for the offset's `+` too, because that is what an unescaped `+` in a query decodes to. */
const RFC_3339 = /^(\d{4}-\d\d-\d\d)(?:[T ]((?:[01]\d|2[0-3]):\d\d):([0-5]\d|60)(?:\.(\d+))?(Z|[-+ ]\d\d:\d\d))?$/i

/**
 * Reads an RFC 3339 time, or a date as its midnight in UTC, and gives `NaN` for anything else. Orders are timed in
 * whole milliseconds, so rounding a bound up to the next one changes no comparison.
 */
export function parseTime(text: string): number {
  const [, date, minute = '00:00', second = '0', fraction = '', offset = 'Z'] = RFC_3339.exec(text) ?? []
  // Date.parse takes 30 February for a day in March.
  if (!date || new Date(date).getUTCDate() !== Number(date.slice(-2))) return NaN
  const milliseconds = Number(fraction.slice(0, 3).padEnd(3, '0')) + (/[1-9]/.test(fraction.slice(3)) ? 1 : 0)
  return Date.parse(`${date}T${minute}${offset.replace(' ', '+')}`) + Number(second) * 1000 + milliseconds
}
