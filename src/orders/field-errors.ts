import type { ErrorObject } from 'ajv'
import { Problem } from '../plugin/problem.ts'
import { VALIDATION_FAILED } from './problems.ts'
import type { FieldError } from './schemas.ts'

export const MOST_ERRORS = 20
/** An unknown field's name is the caller's own text, and may be as long as the body. */
const LONGEST_FIELD = 100

const CODES: Record<string, string> = {
  required: 'required',
  additionalProperties: 'unknown',
  type: 'wrong-type',
  minimum: 'too-small',
  exclusiveMinimum: 'too-small',
  maximum: 'too-large',
  exclusiveMaximum: 'too-large',
  minLength: 'too-short',
  minItems: 'too-short',
  maxLength: 'too-long',
  maxItems: 'too-long',
  maxProperties: 'too-long',
  'x-max-decimals': 'too-precise',
}

export function validationFailed(errors: FieldError[]): Problem {
  const detail = errors.map(({ field, message }) => `${field} ${message}`).join('; ')
  return new Problem(VALIDATION_FAILED, `${detail}.`, { errors })
}

export const invalidField = (field: string, message: string): Problem =>
  validationFailed([{ field, code: 'invalid', message }])

/** Gives the first fault of each bad field. `part` names the whole input, such as `body`. */
export function fieldErrors(errors: ErrorObject[], part: string): FieldError[] {
  const byField = new Map<string, FieldError>()
  for (const error of errors) {
    const field = fieldOf(error) ?? part
    if (byField.has(field)) continue
    const message = (error.propertyName === undefined ? '' : 'has a name that ') + ruleOf(error, part)
    byField.set(field, { field, code: CODES[error.keyword] ?? 'invalid', message })
    if (byField.size === MOST_ERRORS) break
  }
  return [...byField.values()]
}

function fieldOf({ instancePath, params, propertyName }: ErrorObject): string | undefined {
  const path = instancePath.split('/').slice(1)
  const names = path.map((name) => name.replaceAll('~1', '/').replaceAll('~0', '~'))
  const child = (propertyName ?? params.propertyName ?? params.missingProperty ?? params.additionalProperty) as
    string | undefined
  if (child !== undefined) names.push(child)
  return names.length > 0 ? names.join('.').slice(0, LONGEST_FIELD) : undefined
}

function ruleOf({ keyword, params, message, parentSchema, data }: ErrorObject, part: string): string {
  if (keyword === 'required') return 'is required'
  if (keyword === 'additionalProperties') {
    const known = Object.keys((parentSchema?.properties ?? {}) as object).join(', ')
    return `is unknown (${known ? `the known names are ${known}` : 'this route takes none'})`
  }
  if (keyword === 'type' && part !== 'body' && Array.isArray(data)) return 'must be sent only once'
  if (keyword === 'pattern' && parentSchema?.description) return `${message} (${parentSchema.description})`
  if (keyword === 'type') return `must be a JSON ${[params.type].flat().join(' or ')}`
  if (/^min(Length|Items)$/.test(keyword) && params.limit === 1) return 'must not be empty'
  if (keyword === 'enum') return `must be one of ${(params.allowedValues as unknown[]).join(', ')}`
  return message ?? 'is invalid'
}
