import { Type, type Static, type TSchema } from '@sinclair/typebox'
import { PROBLEM_MEDIA_TYPE, type ProblemKind } from './problem.js'

/** A response in the form that both Fastify and @fastify/swagger read. */
export interface ResponseSchema {
  description: string
  headers?: Record<string, TSchema>
  content?: Record<string, { schema: TSchema }>
}

/** What every problem has. */
export const PROBLEM_PROPERTIES = {
  type: Type.String({ description: '`urn:idempotent-orders:problem:`, then the code.' }),
  title: Type.String({ description: 'The kind of problem, in words.' }),
  status: Type.Integer({ description: 'The HTTP status.' }),
  detail: Type.String({ description: 'The cause and the fix.' }),
  code: Type.String({ description: 'The kind of problem, for programs. Later releases may add values.' }),
  request_id: Type.String({ description: 'Finds the request in the logs.' }),
}

const FieldError = Type.Object(
  {
    field: Type.String({ description: 'The field or parameter. Nested names are joined by dots.' }),
    code: Type.String({ description: 'What is wrong, such as `required`, `unknown`, `wrong-type` or `too-small`.' }),
    message: Type.String({ description: 'The rule that the field must meet.' }),
  },
  { title: 'FieldError', description: 'One invalid field.' },
)
export type FieldError = Static<typeof FieldError>

const ProblemDetails = Type.Object(
  {
    ...PROBLEM_PROPERTIES,
    errors: Type.Optional(Type.Array(FieldError, { description: 'With `validation-failed`: up to 20 fields.' })),
    order_status: Type.Optional(Type.String({ description: 'With `order-closed`: the status of the order.' })),
  },
  { title: 'Problem', description: 'An error, as RFC 9457 problem details.' },
)

const RetryAfter = Type.Integer({ description: 'Seconds to wait before sending the same request again.' })

export function jsonResponse<Body extends TSchema>(
  description: string,
  schema: Body,
  headers?: ResponseSchema['headers'],
): ResponseSchema & { content: { 'application/json': { schema: Body } } } {
  return { description, headers, content: { 'application/json': { schema } } }
}

/** Describes the given problems, one response for each status. */
export function problemResponses(
  kinds: ProblemKind[],
  schema: TSchema = ProblemDetails,
): Record<number, ResponseSchema> {
  const responses: Record<number, ResponseSchema> = {}
  for (const kind of new Set(kinds)) {
    const response = (responses[kind.status] ??= {
      description: '',
      content: { [PROBLEM_MEDIA_TYPE]: { schema } },
    })
    response.description = `${response.description} \`${kind.code}\`: ${kind.title}.`.trim()
    if (kind.retryAfterSeconds) response.headers = { 'Retry-After': RetryAfter }
  }
  return responses
}
