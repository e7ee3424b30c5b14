import { Ajv, type ErrorObject, type Options, type SchemaObject } from 'ajv'
import type { FastifySchemaCompiler } from 'fastify'
import { Problem } from '../plugin/problem.ts'
import { fieldErrors, MOST_ERRORS, validationFailed } from './field-errors.ts'
import { keywords } from './keywords.ts'
import { TOTAL_LIMIT, totalOf } from './money.ts'
import { linesOf } from './order.ts'
import { MOST_LINES, NewCart, NewOneLineOrder, NewOrder, type FieldError } from './schemas.ts'

const OPTIONS: Options = {
  allErrors: true,
  verbose: true,
  useDefaults: true,
  strictTypes: false,
  // Compiling the meta-schema would slow the start, and Ajv still refuses unknown keywords.
  meta: false,
  validateSchema: false,
  // The formats, such as int32, are there for code generators.
  validateFormats: false,
  keywords,
}

const ONE_LINE_FIELDS = ['item', 'quantity', 'price']
const TOTAL_TOO_LARGE: FieldError = {
  field: 'total_price',
  code: 'too-large',
  message: `must be below ${TOTAL_LIMIT}: lower the price or the quantity`,
}

type Check = (data: unknown) => FieldError[]

/**
 * Fastify's own validator turns `"1"` and `true` into numbers and drops unknown fields. This one refuses both, and
 * converts only the parts of a request that can be nothing but text.
 */
export const strictValidator: FastifySchemaCompiler<SchemaObject> = ({ schema, httpPart = 'body' }) => {
  // The protocol checks its own headers, so they are in the schema only to be documented.
  if (httpPart === 'headers') return () => true
  const check = schema === NewOrder ? newOrderCheck() : schemaCheck(schema, httpPart)
  return (data) => {
    // The body's parser leaves its complaint in place of the body.
    if (data instanceof Problem) return { error: data }
    const errors = check(data)
    return errors.length === 0 || { error: validationFailed(errors) }
  }
}

function schemaCheck(schema: SchemaObject, part: string): Check {
  const validate = new Ajv({ ...OPTIONS, coerceTypes: part === 'body' ? false : 'array' }).compile(schema)
  // What Ajv converts it does not check again, so "Infinity" would pass as an integer.
  const isValid = part === 'body' ? validate : (data: unknown) => validate(data) && validate(data)
  return (data) => (isValid(data) ? [] : fieldErrors(validate.errors ?? [], part))
}

/** Checks a body against the one form that it has, since `oneOf` would report the errors of both. */
function newOrderCheck(): Check {
  const ajv = new Ajv(OPTIONS)
  const [validateCart, validateOneLine] = [ajv.compile(NewCart), ajv.compile(NewOneLineOrder)]

  return (body) => {
    tidy(body)
    const validate = isCart(body) ? validateCart : validateOneLine
    if (validate(body)) return totalOf(linesOf(body)) < TOTAL_LIMIT ? [] : [TOTAL_TOO_LARGE]

    const faults = validate.errors ?? []
    const errors = fieldErrors(faults, 'body').map((error) =>
      validate === validateCart && ONE_LINE_FIELDS.includes(error.field)
        ? { ...error, code: 'invalid', message: 'must not be sent beside lines: move it into a line' }
        : error,
    )
    return totalOfValidLines(body, faults) < TOTAL_LIMIT
      ? errors
      : [...errors.slice(0, MOST_ERRORS - 1), TOTAL_TOO_LARGE]
  }
}

const isCart = (body: unknown): body is Record<string, unknown> =>
  typeof body === 'object' && body !== null && 'lines' in body

/** Drops the other form's fields if they are null, which means absent, and the lines that need not be checked. */
function tidy(body: unknown): void {
  if (!isCart(body)) return
  const absentIfNull = body.lines === null ? ['lines'] : ONE_LINE_FIELDS
  for (const name of absentIfNull) if (body[name] === null) delete body[name]
  // One line too many is enough to refuse. A body can hold 170,000 empty lines, and each would make three errors.
  if (Array.isArray(body.lines)) body.lines.splice(MOST_LINES + 1)
}

function totalOfValidLines(body: unknown, faults: ErrorObject[]): number {
  if (typeof body !== 'object' || body === null) return 0
  const lines = linesOf(body as NewOrder)
  if (!Array.isArray(lines)) return 0
  const faulty = new Set(faults.map(({ instancePath }) => instancePath))
  const isValid = (name: 'quantity' | 'price', index: number): boolean =>
    typeof lines[index]?.[name] === 'number' && !faulty.has('lines' in body ? `/lines/${index}/${name}` : `/${name}`)
  return totalOf(lines.filter((_, index) => isValid('quantity', index) && isValid('price', index)))
}
