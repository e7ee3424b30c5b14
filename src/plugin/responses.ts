// Plain JSON Schema, so that a host of the plugin needs no schema library.
import { PROBLEM_MEDIA_TYPE, type ProblemKind } from './problem.ts'

/** A response in the form that both Fastify and @fastify/swagger read. */
export interface ResponseSchema {
  description: string
  headers?: Record<string, object>
  content?: Record<string, { schema: object }>
}

export const text = (description: string): object => ({ type: 'string', description })

const PROBLEM_PROPERTIES = {
  type: text('A URN that ends with the code.'),
  title: text('The kind of problem, in words.'),
  status: { type: 'integer', description: 'The HTTP status.' },
  detail: text('The cause and the fix.'),
  code: text('The kind of problem, for programs. Later releases may add values.'),
  request_id: text('Finds the request in the logs.'),
}

/** What every problem has. */
export const PROBLEM_SCHEMA = {
  title: 'Problem',
  description: 'An error, as RFC 9457 problem details.',
  type: 'object',
  required: Object.keys(PROBLEM_PROPERTIES),
  properties: PROBLEM_PROPERTIES,
}

const RETRY_AFTER = { type: 'integer', description: 'Seconds to wait before sending the same request again.' }

export function jsonResponse<Body extends object>(
  description: string,
  schema: Body,
  headers?: ResponseSchema['headers'],
): ResponseSchema & { content: { 'application/json': { schema: Body } } } {
  return { description, headers, content: { 'application/json': { schema } } }
}

/** Describes the given problems, one response for each status. */
export function problemResponses(
  kinds: ProblemKind[],
  schema: object = PROBLEM_SCHEMA,
): Record<number, ResponseSchema> {
  const responses: Record<number, ResponseSchema> = {}
  for (const kind of new Set(kinds)) {
    const response = (responses[kind.status] ??= {
      description: '',
      content: { [PROBLEM_MEDIA_TYPE]: { schema } },
    })
    response.description = `${response.description} \`${kind.code}\`: ${kind.title}.`.trim()
    if (kind.retryAfterSeconds) response.headers = { 'Retry-After': RETRY_AFTER }
  }
  return responses
}
