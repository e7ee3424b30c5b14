import { Problem, type ProblemKind } from '../plugin/problem.ts'

export const UNAUTHORIZED: ProblemKind = { code: 'unauthorized', status: 401, title: 'The caller is not authenticated' }
export const NOT_FOUND: ProblemKind = { code: 'not-found', status: 404, title: 'There is no such resource' }
export const ORDER_CLOSED: ProblemKind = { code: 'order-closed', status: 409, title: 'The order is no longer pending' }
export const ORDER_OPEN: ProblemKind = { code: 'order-open', status: 409, title: 'The order is still pending' }
export const PAYLOAD_TOO_LARGE: ProblemKind = { code: 'payload-too-large', status: 413, title: 'The body is too large' }
export const UNSUPPORTED_MEDIA_TYPE: ProblemKind = {
  code: 'unsupported-media-type',
  status: 415,
  title: 'The body is not application/json',
}
export const VALIDATION_FAILED: ProblemKind = {
  code: 'validation-failed',
  status: 422,
  title: 'The request has invalid fields',
}
export const INTERNAL_ERROR: ProblemKind = { code: 'internal-error', status: 500, title: 'The server failed' }

export const noSuchOrder = (): Problem =>
  new Problem(NOT_FOUND, 'You have no order with this id. Use the id that its creation returned.')

export const orderClosed = (status: string, wanted: string): Problem =>
  new Problem(ORDER_CLOSED, `The order is already ${status}. Only a pending order can be ${wanted}.`, {
    order_status: status,
  })

export const orderOpen = (): Problem =>
  new Problem(ORDER_OPEN, 'A pending order cannot be redacted. Complete or cancel it first.')
