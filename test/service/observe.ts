import { send } from '../support/http.ts'

/** The value of one series, or `undefined` if `/metrics` lacks it. */
export async function metric(service, series) {
  const lines = (await send(`${service.url}/metrics`)).text.split('\n')
  const value = lines.find((line) => line.startsWith(`idempotent_orders_${series} `))?.split(' ')[1]
  return value && Number(value)
}

/** The whole lines that the service has logged lately. */
export const logOf = (service) =>
  service.output
    .split('\n')
    .filter((line) => /^\{"level".*\}$/.test(line))
    .map((line) => JSON.parse(line))
