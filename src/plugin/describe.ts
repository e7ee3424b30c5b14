import type { FastifySchema } from 'fastify'
import { LONGEST_KEY } from './key.ts'
import { CONFLICT, INVALID_KEY, KEY_REUSED, MISSING_KEY, UNAVAILABLE } from './problem.ts'
import { jsonResponse, problemResponses, text, type ResponseSchema } from './responses.ts'
import type { RouteSettings } from './route-settings.ts'

interface JsonSchema extends Partial<ResponseSchema> {
  type?: string
  properties?: Record<string, object>
  required?: string[]
}

const KEY_RULE = `New for each new request, and the same for its retries: 1 to ${LONGEST_KEY} printable ASCII characters.`

// No example key: API explorers would send it with every request, and fold them all into one.
const KEY_HEADERS = {
  'Idempotency-Key': text(KEY_RULE),
  Prefer: text('`handling=strict` answers 422 when the key was first used with different input.'),
}

const REPLAY_HEADERS = {
  'Idempotent-Replayed': text('`true` when this is the saved answer to an earlier request.'),
  'Idempotent-Mismatch': text('`true` when that earlier request had different input.'),
}

const REUSE_HEADERS = { Location: text("With `idempotency-key-reused`: the first answer's Location, if it had one.") }

/** A protected route's schema, as its OpenAPI document should show it. */
export function describeRoute(schema: FastifySchema = {}, { operation, key, required }: RouteSettings): FastifySchema {
  const { body, params, querystring, headers, response = {} } = schema
  const parts = [body, params, querystring, headers, ...Object.values(response as Record<string, unknown>)].filter(
    Boolean,
  ) as object[]
  const named = { operationId: operation, ...schema }
  // The host's swagger transform may take only its own kind of schema, such as zod's, and would fail on ours.
  if (parts.length > 0 && parts.every(isJsonSchema))
    return describeProtocol(named, key ? 'none' : required ? 'required' : 'optional')
  if (key) return named
  const { description = '' } = schema as { description?: string }
  return {
    ...named,
    description: `${description}\n\nSend an Idempotency-Key header. ${KEY_RULE}`.trim(),
  }
}

const isJsonSchema = (part: object): boolean =>
  Object.getPrototypeOf(part) === Object.prototype &&
  Object.values((part as JsonSchema).content ?? {}).every(({ schema }) => isJsonSchema(schema))

/** Adds the protocol's headers, replay and problems to a route's schema. */
export function describeProtocol(
  schema: FastifySchema,
  keyHeader: 'required' | 'optional' | 'none' = 'required',
): FastifySchema {
  const own = (schema.response ?? {}) as Record<string, JsonSchema>
  const problems = problemResponses([CONFLICT, MISSING_KEY, INVALID_KEY, KEY_REUSED, UNAVAILABLE])
  const response: Record<string, JsonSchema> = { ...problems, 422: { ...problems[422], headers: REUSE_HEADERS } }

  for (const [status, described] of Object.entries(own)) {
    response[status] =
      /^[23]/.test(status) && status !== '201' ? replayable(described) : merge(response[status], described)
  }
  if (own[201]) response[200] ??= { ...replayable(own[201]), description: 'A replay of the first answer to this key.' }

  const headers =
    keyHeader === 'none' ? schema.headers : withKeyHeaders(schema.headers as JsonSchema, keyHeader === 'required')
  return { ...schema, headers, response }
}

function withKeyHeaders(own: JsonSchema = { properties: {} }, isRequired: boolean): object {
  const ours = { type: 'object', properties: KEY_HEADERS, required: isRequired ? ['Idempotency-Key'] : [] }
  if (!own.properties) return { allOf: [own, ours] }
  if (Object.keys(own.properties).some((name) => name.toLowerCase() === 'idempotency-key')) return own
  return {
    ...ours,
    properties: { ...own.properties, ...KEY_HEADERS },
    required: [...(own.required ?? []), ...ours.required],
  }
}

function inFull(described: JsonSchema): JsonSchema {
  const { description = 'The answer.', headers, type, content } = described
  return content || type === 'null' ? described : jsonResponse(description, described, headers)
}

function replayable(described: JsonSchema): JsonSchema {
  const response = inFull(described)
  return { ...response, headers: { ...response.headers, ...REPLAY_HEADERS } }
}

/** A status that both the protocol and the route use, such as 409, keeps both descriptions. */
function merge(ours: JsonSchema | undefined, theirs: JsonSchema): JsonSchema {
  if (!ours) return theirs
  const [first, second] = [inFull(ours), inFull(theirs)]
  return {
    description: `${first.description} ${second.description}`,
    headers: { ...first.headers, ...second.headers },
    content: { ...first.content, ...second.content },
  }
}
