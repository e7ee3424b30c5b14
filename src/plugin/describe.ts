import { Type, type TObject, type TSchema } from '@sinclair/typebox'
import type { FastifySchema } from 'fastify'
import {
  CONFLICT,
  INVALID_KEY,
  KEY_REUSED,
  MALFORMED_REQUEST,
  MISSING_KEY,
  PAYLOAD_TOO_LARGE,
  type ProblemKind,
  UNAVAILABLE,
  UNSUPPORTED_MEDIA_TYPE,
  VALIDATION_FAILED,
} from './problem.js'
import { jsonResponse, problemResponses, type ResponseSchema } from './responses.js'
import { LONGEST_KEY } from './key.js'

// No example key: API explorers would send it with every request, and fold them all into one.
const KeyHeaders = Type.Object({
  'Idempotency-Key': Type.String({
    description: `New for each new request, and the same for its retries: 1 to ${LONGEST_KEY} printable ASCII characters.`,
  }),
  Prefer: Type.Optional(
    Type.String({ description: '`handling=strict` answers 422 when the key was first used with different input.' }),
  ),
})

const REPLAY_HEADERS = {
  'Idempotent-Replayed': Type.String({ description: '`true` when this is the saved answer to an earlier request.' }),
  'Idempotent-Mismatch': Type.String({ description: '`true` when that earlier request had different input.' }),
}

const REUSE_HEADERS = {
  Location: Type.String({ description: "With `idempotency-key-reused`: the first answer's Location, if it had one." }),
}

const PROTOCOL_PROBLEMS: ProblemKind[] = [
  MALFORMED_REQUEST,
  CONFLICT,
  PAYLOAD_TOO_LARGE,
  UNSUPPORTED_MEDIA_TYPE,
  MISSING_KEY,
  INVALID_KEY,
  KEY_REUSED,
  VALIDATION_FAILED,
  UNAVAILABLE,
]

type Responses = Record<string, TSchema | ResponseSchema>

/** Adds the protocol's headers, replay and problems to a route's schema, for its OpenAPI document. */
export function describeProtocol(schema: FastifySchema): FastifySchema {
  const ownHeaders = schema.headers as TObject | undefined
  const own = (schema.response ?? {}) as Responses
  const problems = problemResponses(PROTOCOL_PROBLEMS)
  const response: Responses = { ...problems, 422: { ...(problems[422] as ResponseSchema), headers: REUSE_HEADERS } }

  for (const [status, described] of Object.entries(own)) {
    response[status] =
      status.startsWith('2') && status !== '201' ? replayable(described) : merge(response[status], described)
  }
  if (own[201]) response[200] ??= { ...replayable(own[201]), description: 'A replay of the first answer to this key.' }

  return { ...schema, headers: ownHeaders ? Type.Composite([ownHeaders, KeyHeaders]) : KeyHeaders, response }
}

function inFull(described: TSchema | ResponseSchema): ResponseSchema {
  if ('content' in described) return described as ResponseSchema
  const { description = 'The answer.', headers, type } = described as TSchema & Partial<ResponseSchema>
  return type === 'null' ? (described as ResponseSchema) : jsonResponse(description, described as TSchema, headers)
}

function replayable(described: TSchema | ResponseSchema): ResponseSchema {
  const response = inFull(described)
  return { ...response, headers: { ...response.headers, ...REPLAY_HEADERS } }
}

/** A status that both the protocol and the route use, such as 409, keeps both descriptions. */
function merge(ours: TSchema | ResponseSchema | undefined, theirs: TSchema | ResponseSchema): TSchema | ResponseSchema {
  if (!ours) return theirs
  const [first, second] = [inFull(ours), inFull(theirs)]
  return {
    description: `${first.description} ${second.description}`,
    headers: { ...first.headers, ...second.headers },
    content: { ...first.content, ...second.content },
  }
}
