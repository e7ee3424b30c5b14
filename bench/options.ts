import { parseArgs } from 'node:util'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    seconds: { type: 'string', default: '3' },
    'ten-million': { type: 'boolean', default: false },
    write: { type: 'boolean', default: false },
  },
})

function positive(name: 'rounds' | 'seconds'): number {
  if (/^[1-9]\d*$/.test(values[name])) return Number(values[name])
  throw new Error(`--${name} must be a whole number, 1 or more`)
}

export const options = {
  suites: positionals,
  rounds: positive('rounds'),
  seconds: positive('seconds'),
  listedOrders: values['ten-million'] ? 10_000_000 : 200_000,
  write: values.write,
}
