import { isDeepStrictEqual } from 'node:util'
import type { FastifySchema, RouteShorthandOptionsWithHandler } from 'fastify'
import { bodyProblem, lenientJsonBody } from './json-body.js'
import { asProblem, Problem, sendProblem } from './problem.js'
import type { ValidatorCompiler } from './validation.js'
import { describeProtocol } from './describe.js'
import { oncePerKey } from '../once/once.js'
import { deadlineIn } from '../postgres/connection.js'
import { parseKey } from './key.js'
import { countConflict, markAnswer, type ProtocolOptions } from './protocol.js'
import { Declined, type RouteStore } from './store.js'

export interface RouteSettings extends ProtocolOptions {
  schema: FastifySchema
  validatorCompiler: ValidatorCompiler
}

/** Fastify route options that run the protocol over `store`. Nothing in them reaches another route. */
export function idempotentRoute<Input>(
  store: RouteStore<Input>,
  settings: RouteSettings,
): RouteShorthandOptionsWithHandler {
  const { schema, validatorCompiler } = settings
  const once = oncePerKey(store)
  return {
    ...lenientJsonBody(schema.body !== undefined),
    schema: { operationId: settings.operation, ...describeProtocol(schema) },
    attachValidation: true,
    validatorCompiler: (part: Parameters<ValidatorCompiler>[0]) => {
      if (part.httpPart !== 'headers') return validatorCompiler(part)
      // The protocol checks its own headers, so they are in the schema only to be documented.
      return schema.headers ? validatorCompiler({ ...part, schema: schema.headers }) : () => true
    },
    errorHandler(error, _request, reply) {
      const problem = asProblem(error)
      // Thrown on, it reaches the app's own error handler.
      if (!problem) throw error
      sendProblem(reply, problem, error)
    },
    async handler(request, reply) {
      const { tenant, path } = store.scopeOf(request)
      const key = parseKey(request.headers['idempotency-key'])
      const read = bodyProblem(request) ?? (request.validationError as Problem | undefined) ?? store.inputOf(request)
      const input = read instanceof Problem ? undefined : read
      const [identity, deadline] = [`${tenant}\0${path}\0${key}`, deadlineIn(store.timeoutMs)]
      try {
        const { result, replayed } = await once({ identity, tenant, path, key, deadline, request, reply, input })
        const { status, headers, body } = result.response
        const mismatch = replayed && !isDeepStrictEqual(input, result.input)
        markAnswer(reply, settings, { status, location: headers.location as string | undefined, replayed, mismatch })
        reply.type('application/json; charset=utf-8').headers(headers)
        return body
      } catch (error) {
        countConflict(request, settings, error)
        if (!(error instanceof Declined)) throw error
        // Bad input is raised only now that the key is known to be new.
        if (!error.response) throw read as Problem
        reply.code(error.response.status).type('application/json; charset=utf-8').headers(error.response.headers)
        return error.response.body
      }
    },
  }
}
