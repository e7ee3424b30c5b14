import type { ErrorObject } from 'ajv'
import { Problem, VALIDATION_FAILED } from './problem.js'
import type { FieldError } from './responses.js'

const MOST_ERRORS = 20

const CODES: Record<string, string> = {
  required: 'required',
  additionalProperties: 'unknown',
  type: 'wrong-type',
  minimum: 'too-small',
  exclusiveMinimum: 'too-small',
  maximum: 'too-large',
  exclusiveMaximum: 'too-large',
  minLength: 'too-short',
  maxLength: 'too-long',
  'x-max-decimals': 'too-precise',
}

export function validationFailed(allErrors: FieldError[]): Problem {
  const errors = allErrors.slice(0, MOST_ERRORS)
  const detail = errors.map(({ field, message }) => `${field} ${message}`).join('; ')
  return new Problem(VALIDATION_FAILED, `${detail}.`, { errors })
}

/** Reports the first fault of each bad field. `part` names the whole input, such as `body`. */
export function fromAjvErrors(errors: ErrorObject[], part: string): Problem {
  const byField = new Map<string, FieldError>()
  for (const error of errors) {
    const field = fieldOf(error) ?? part
    if (!byField.has(field))
      byField.set(field, { field, code: CODES[error.keyword] ?? 'invalid', message: ruleOf(error, part) })
    if (byField.size === MOST_ERRORS) break
  }
  return validationFailed([...byField.values()])
}

function fieldOf({ instancePath, params }: ErrorObject): string | undefined {
  const child = (params.missingProperty ?? params.additionalProperty) as string | undefined
  const path = [...instancePath.split('/').slice(1), ...(child === undefined ? [] : [child])]
  return path.length ? path.join('.') : undefined
}

function ruleOf({ keyword, params, message, parentSchema, data }: ErrorObject, part: string): string {
  const known = Object.keys((parentSchema?.properties ?? {}) as object).join(', ')
  if (keyword === 'required') return 'is required'
  if (keyword === 'additionalProperties')
    return `is unknown (${known ? `the known names are ${known}` : 'this route takes none'})`
  if (keyword === 'type' && part !== 'body' && Array.isArray(data)) return 'must be sent only once'
  if (keyword === 'pattern' && parentSchema?.description) return `${message} (${parentSchema.description})`
  if (keyword === 'type') return `must be a JSON ${[params.type].flat().join(' or ')}`
  if (keyword === 'minLength' && params.limit === 1) return 'must not be empty'
  if (keyword === 'enum') return `must be one of ${(params.allowedValues as unknown[]).join(', ')}`
  return message ?? 'is invalid'
}
