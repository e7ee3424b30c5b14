import { Ajv, type FuncKeywordDefinition, type SchemaObject } from 'ajv'
import addFormats from 'ajv-formats'
import type { FastifySchemaCompiler } from 'fastify'
import { fromAjvErrors } from './field-errors.js'

export type ValidatorCompiler = FastifySchemaCompiler<SchemaObject>

export interface ValidationOptions {
  keywords?: FuncKeywordDefinition[]
  /** The schemas that a `$ref` may name. */
  sharedSchemas?: () => unknown[]
}

/**
 * Fastify's own validator turns `"1"` and `true` into numbers and drops unknown fields. This one
 * refuses both, and converts only the parts of a request that can be nothing but text.
 */
export function strictValidation({ keywords = [], sharedSchemas = () => [] }: ValidationOptions): ValidatorCompiler {
  return ({ schema, httpPart = 'body' }) => {
    const ajv = new Ajv({
      coerceTypes: httpPart === 'body' ? false : 'array',
      allErrors: true,
      verbose: true,
      useDefaults: true,
      strictTypes: false,
      // Compiling the meta-schema would slow the start, and Ajv still refuses unknown keywords.
      meta: false,
      validateSchema: false,
      keywords,
      schemas: sharedSchemas() as SchemaObject[],
      addUsedSchema: false,
    })
    const validate = addFormats.default(ajv).compile(httpPart === 'headers' ? inLowerCase(schema) : schema)
    // What Ajv converts it does not check again, so "Infinity" would pass as an integer.
    const isValid = httpPart === 'body' ? validate : (data: unknown) => validate(data) && validate(data)
    return (data) => isValid(data) || { error: fromAjvErrors(validate.errors ?? [], httpPart) }
  }
}

/** Node gives header names in lower case. */
function inLowerCase(schema: SchemaObject): SchemaObject {
  const { properties = {}, required = [] } = schema as { properties?: object; required?: string[] }
  return {
    ...schema,
    properties: Object.fromEntries(Object.entries(properties).map(([name, rule]) => [name.toLowerCase(), rule])),
    required: required.map((name) => name.toLowerCase()),
  }
}
