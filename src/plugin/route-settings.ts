import { checkTransactionOptions, misuse, requireName } from '../once/options.ts'
import type { IdempotentOptions } from './types.ts'

export type RouteSettings = Required<Omit<IdempotentOptions, 'key' | 'isolation'>> &
  Pick<IdempotentOptions, 'key' | 'isolation'> & { batch: boolean }

export const ROUTE_OPTIONS = [
  'operation',
  'onMismatch',
  'timeout',
  'key',
  'required',
  'isolation',
  'commitOn',
  'responseLimit',
]

const RESPONSE_LIMIT_BYTES = 1024 * 1024

/** Checks a route's options, for callers without types too, and fills in the defaults. */
export function settingsOf(options: IdempotentOptions, batch: boolean = false): RouteSettings {
  const operation = requireName('operation', options.operation)
  const {
    onMismatch = 'reject',
    key,
    required = true,
    isolation,
    commitOn = [],
    responseLimit = RESPONSE_LIMIT_BYTES,
  } = options
  const unknown = Object.keys(options).find((name) => !ROUTE_OPTIONS.includes(name))
  if (unknown) throw misuse(`${operation} has the option ${unknown}, but the options are ${ROUTE_OPTIONS.join(', ')}`)
  if (!['reject', 'replay'].includes(onMismatch)) throw misuse("onMismatch must be 'reject' or 'replay'")
  if (key !== undefined && typeof key !== 'function') throw misuse('key must be a function of the request')
  if (typeof required !== 'boolean') throw misuse('required must be true or false')
  if (
    !Array.isArray(commitOn) ||
    !commitOn.every((status) => Number.isInteger(status) && status >= 200 && status <= 599)
  ) {
    throw misuse('commitOn must be a list of HTTP statuses')
  }
  if (!(Number.isSafeInteger(responseLimit) && responseLimit >= 0))
    throw misuse('responseLimit must be a number of bytes')
  const timeout = checkTransactionOptions(options)
  return { operation, onMismatch, timeout, key, required, isolation, commitOn, responseLimit, batch }
}
