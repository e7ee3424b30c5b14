import type { FastifySchema, RouteShorthandOptionsWithHandler } from 'fastify'
import { lenientJsonBody } from '../http/json-body.js'
import { asProblem, sendProblem } from '../http/problem.js'
import type { ValidatorCompiler } from '../http/validation.js'
import { describeProtocol } from './describe.js'
import { protocolHandler, type ProtocolOptions } from './protocol.js'
import type { KeyStore } from './store.js'

export interface RouteSettings extends ProtocolOptions {
  schema: FastifySchema
  validatorCompiler: ValidatorCompiler
}

/** Fastify route options that run the protocol over `store`. Nothing in them reaches another route. */
export function idempotentRoute<Input>(
  store: KeyStore<Input>,
  settings: RouteSettings,
): RouteShorthandOptionsWithHandler {
  const { schema, validatorCompiler } = settings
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
    handler: protocolHandler(store, settings),
  }
}
