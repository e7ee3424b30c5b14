import type { FuncKeywordDefinition } from 'ajv'
import { hasAtMostDecimals } from './money.js'

const UNSTORABLE = /[\0\p{Surrogate}]/u

/** The schema rules that JSON Schema cannot state. */
export const keywords: FuncKeywordDefinition[] = [
  {
    // Trims the string before its length is checked, and refuses what Postgres cannot store.
    keyword: 'x-trimmed-text',
    type: 'string',
    before: 'maxLength',
    modifying: true,
    errors: false,
    error: { message: 'must not contain NUL or a lone surrogate' },
    validate(
      _on: true,
      text: string,
      _schema?: unknown,
      place?: { parentData: Record<string, unknown>; parentDataProperty: string | number },
    ) {
      if (place) place.parentData[place.parentDataProperty] = text.trim()
      return !UNSTORABLE.test(text)
    },
  },
  {
    // multipleOf: 0.0001 would refuse 19.99, because it divides in floating point.
    keyword: 'x-max-decimals',
    type: 'number',
    errors: false,
    error: { message: ({ schema }) => `must have at most ${schema} decimals` },
    validate: (decimals: number, amount: number) => hasAtMostDecimals(amount, decimals),
  },
]
