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

export const options = {
  suites: positionals,
  rounds: Number(values.rounds),
  seconds: Number(values.seconds),
  listedOrders: values['ten-million'] ? 10_000_000 : 200_000,
  write: values.write,
}
