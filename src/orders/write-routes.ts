import { Type } from 'typebox'
import type { FastifyReply, FastifyRequest, FastifySchema } from 'fastify'
import type { Committed } from '../once/once.ts'
import { describeProtocol } from '../plugin/describe.ts'
import { parseKey } from '../plugin/key.ts'
import { Problem, type ProblemKind } from '../plugin/problem.ts'
import { countConflict, markAnswer, type ProtocolOptions } from '../plugin/protocol.ts'
import { jsonResponse } from '../plugin/responses.ts'
import { DATABASE_TIMEOUT_MS, deadlineIn } from '../postgres/connection.ts'
import { acceptJson, BODY_LIMIT_BYTES } from './body.ts'
import type { Caller } from './database.ts'
import { contentOf, isSameContent, orderJson, pendingOrder, type StoredOrder } from './order.ts'
import {
  NOT_FOUND,
  ORDER_CLOSED,
  ORDER_OPEN,
  PAYLOAD_TOO_LARGE,
  UNSUPPORTED_MEDIA_TYPE,
  VALIDATION_FAILED,
} from './problems.ts'
import { changeIdentity, createIdentity, orderChanger, orderCreator, type Writer } from './repository.ts'
import { JSON_TYPE, requirePossibleId, responses, type RouteContext, type Routes } from './route-support.ts'
import { Cancellation, NewOrder, NoInput, Order, OrderParams } from './schemas.ts'

/** Input that is not valid reaches the handler as `validationError`, because its key may still have a replay. */
const WRITE_OPTIONS = { bodyLimit: BODY_LIMIT_BYTES, attachValidation: true }

export const createRoute: Routes = (app, context, done) => {
  acceptJson(app, 'required')
  const create = orderCreator(context.db, context.metrics)
  const protocol = protocolOf('createOrder', 201, context)

  app.post('/orders', {
    ...WRITE_OPTIONS,
    schema: {
      ...protocol.describe('The new order, committed.', []),
      summary: 'Create an order',
      description:
        'The first request with a key gets 201. Every later one gets 200 and the same order, whatever its body.',
      body: NewOrder,
    },
    async handler(request, reply) {
      const { tenant } = request
      const key = parseKey(request.headers['idempotency-key'])
      const input = refusalOf(request) ?? contentOf(request.body)
      const write = {
        identity: createIdentity(tenant, key),
        deadline: deadlineIn(DATABASE_TIMEOUT_MS),
        tenant,
        key,
        input,
      }

      const { result, replayed } = await protocol.commit(request, create, write)
      const mismatch = replayed && (input instanceof Problem || !isSameContent(input, result))
      // A replay shows the order as it was first answered, unless that has been erased.
      const order = result.status === 'pending' || result.redacted_at ? result : pendingOrder(result, result)
      return protocol.answer(reply, order, replayed, mismatch)
    },
  })
  done()
}

const CLOSE_RULE = 'The key that closed the order replays; any other gets 409 `order-closed`.'
const CHANGES = [
  {
    verb: 'complete',
    status: 'completed',
    summary: 'Complete a pending order',
    description: `Takes no input. ${CLOSE_RULE}`,
  },
  {
    verb: 'cancel',
    status: 'cancelled',
    summary: 'Cancel a pending order',
    description: `May give a reason. ${CLOSE_RULE}`,
  },
  {
    verb: 'redact',
    status: 'redacted',
    summary: "Erase a closed order's text",
    description:
      'Takes no input. Amounts, times and keys stay, so a late retry makes no new order. It cannot be undone.',
  },
] as const

export const changeRoutes: Routes = (app, context, done) => {
  acceptJson(app, 'optional')
  const close = orderChanger(context.db, 'close_orders')
  const redact = orderChanger(context.db, 'redact_orders')

  for (const { verb, status, summary, description } of CHANGES) {
    const protocol = protocolOf(`${verb}Order`, 200, context)
    const [change, refusal] = verb === 'redact' ? [redact, ORDER_OPEN] : [close, ORDER_CLOSED]

    app.post(`/orders/:id/${verb}`, {
      ...WRITE_OPTIONS,
      onRequest: requirePossibleId,
      schema: {
        ...protocol.describe(`The order, now ${status}.`, [NOT_FOUND, refusal]),
        summary,
        description,
        params: OrderParams,
        body: (verb === 'cancel' ? Cancellation : NoInput) as typeof Cancellation,
        ...{ 'x-body': verb === 'cancel' ? 'optional' : 'none' },
      },
      async handler(request, reply) {
        const { tenant } = request
        const { id } = request.params
        const key = parseKey(request.headers['idempotency-key'])
        const input = refusalOf(request) ?? { reason: request.body.reason ?? null }
        const identity = changeIdentity(tenant, id, status, key)
        const write = { identity, deadline: deadlineIn(DATABASE_TIMEOUT_MS), tenant, id, status, key, input }

        const { result, replayed } = await protocol.commit(request, change, write)
        const mismatch = input instanceof Problem || (!result.redacted_at && input.reason !== result.cancel_reason)
        return protocol.answer(reply, result, replayed, mismatch)
      },
    })
  }
  done()
}

function refusalOf({ validationError }: FastifyRequest): Problem | undefined {
  // Fastify also attaches what a validator throws, and that is our fault, not the caller's.
  if (validationError && !(validationError instanceof Problem)) throw validationError
  return validationError
}

interface Protocol {
  describe: (answer: string, problems: ProblemKind[]) => Omit<FastifySchema, 'body' | 'params'>
  commit: <Write extends Caller>(
    request: FastifyRequest,
    writer: Writer<Write>,
    write: Write,
  ) => Promise<Committed<StoredOrder>>
  answer: (reply: FastifyReply, order: StoredOrder, replayed: boolean, mismatch: boolean) => string
}

/** One operation's side of the Idempotency-Key protocol: its description, its metrics and its answers. */
function protocolOf(operation: string, status: number, { lookup, basePath, metrics }: RouteContext): Protocol {
  const options: ProtocolOptions = {
    operation,
    onMismatch: 'replay',
    onOutcome(outcome, _operation, { id, tenant, headers, log }) {
      metrics.countOutcome(outcome, operation)
      if (outcome !== 'mismatch') return
      log.info({ request_id: id, tenant, operation, key: headers['idempotency-key'] }, 'Idempotency key mismatch')
    },
  }
  return {
    describe: (answer, problems) =>
      describeProtocol({
        tags: ['orders'],
        operationId: operation,
        querystring: NoInput,
        response: responses(
          { [status]: jsonResponse(answer, Order, { Location: Type.String({ description: "The order's path." }) }) },
          [...problems, PAYLOAD_TOO_LARGE, UNSUPPORTED_MEDIA_TYPE, VALIDATION_FAILED],
        ),
      }),
    async commit(request, writer, write) {
      try {
        const { result, replayed } = await writer(write)
        const isOwnOrder = !replayed && result.lines !== null
        return { result: isOwnOrder ? (result as StoredOrder) : await lookup.whole(write, result), replayed }
      } catch (error) {
        countConflict(request, options, error)
        throw error
      }
    },
    answer(reply, order, replayed, mismatch) {
      markAnswer(reply, options, { status, location: `${basePath}/orders/${order.id}`, replayed, mismatch })
      reply.type(JSON_TYPE)
      return orderJson(order)
    },
  }
}
