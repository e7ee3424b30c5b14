import type { FuncKeywordDefinition } from 'ajv'
import { UNSTORABLE } from '../postgres/statements.ts'
import { hasAtMostDecimals } from './money.ts'
import { parseTime } from './time.ts'

const storableText: Omit<FuncKeywordDefinition, 'keyword'> = {
  type: 'string',
  errors: false,
  error: { message: 'must not contain NUL or a lone surrogate' },
}

/** The schema rules that JSON Schema cannot state. */
export const keywords: FuncKeywordDefinition[] = [
  { ...storableText, keyword: 'x-exact-text', validate: (_on: true, text: string) => !UNSTORABLE.test(text) },
  {
    // Trims the string before its length is checked.
    ...storableText,
    keyword: 'x-trimmed-text',
    before: 'maxLength',
    modifying: true,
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
  {
    keyword: 'x-date-or-time',
    type: 'string',
    errors: false,
    error: { message: 'must be a date such as 2027-01-31, or a time with an offset such as 2027-01-31T09:00:00Z' },
    validate: (_on: true, text: string) => !Number.isNaN(parseTime(text)),
  },
]
