import { hash } from 'node:crypto'
import { stringify } from 'safe-stable-stringify'
import { misuse } from './options.ts'

export const DEEPEST_NESTING = 100

export class NestedTooDeeply extends TypeError {
  constructor() {
    super(`idempotency: the input is circular, or nested over ${DEEPEST_NESTING} levels deep`)
  }
}

export const digest = (text: string | Uint8Array): string => hash('sha256', text, 'base64url')

/** A key with all that scopes it. No name holds a NUL, so two never look alike. Stored digests depend on this form. */
export const identityOf = (scope: string, operation: string, key: string, pathValues: string[] = []): string =>
  `${scope}\0${operation}\0${key}\0${pathValues.length > 0 ? JSON.stringify(pathValues) : ''}`

/** It goes by name, because another realm, such as Jest's, has an `Object` of its own. */
export function isPlainObject(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null
  return prototype?.constructor === undefined || prototype.constructor.name === 'Object'
}

/** An instance with no fields keeps its data out of JSON's sight, except pg's zero interval, which really is empty. */
export const hidesItsData = (value: object): boolean =>
  !isPlainObject(value) && Object.keys(value).length === 0 && !('toPostgres' in value && 'toISO' in value)

/** The value as JSON in which the order of an object's fields makes no difference. Stored digests depend on this form. */
export const canonical = (value: unknown): string => stringify(asData(value, DEEPEST_NESTING)) ?? 'null'

/** JSON shows a Map or a stream as `{}`, so two different inputs would pass for one. This spells them out, or throws. */
function asData(value: unknown, levels: number): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (levels === 0) throw new NestedTooDeeply()
  if (Array.isArray(value)) return value.map((child) => asData(child, levels - 1))

  if (!isPlainObject(value)) {
    if (value instanceof Uint8Array) return { bytes: digest(value) }
    if ('toJSON' in value && typeof value.toJSON === 'function') return (value as Date).toJSON()
    if (Symbol.iterator in value) return asData([...(value as Iterable<unknown>)], levels)
    if (Symbol.asyncIterator in value || hidesItsData(value)) {
      throw misuse(`the input cannot be fingerprinted, because it holds a ${value.constructor.name}: read that first`)
    }
  }
  // Most objects hold nothing to spell out, and need no copy.
  let copy: object | undefined
  for (const name of Object.keys(value)) {
    const child = value[name as keyof object] as unknown
    const data = asData(child, levels - 1)
    if (data !== child) Reflect.set((copy ??= { ...value }), name, data)
  }
  return copy ?? value
}
