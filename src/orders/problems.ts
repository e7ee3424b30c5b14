import type { ProblemKind } from '../plugin/problem.js'

export const UNAUTHORIZED: ProblemKind = { code: 'unauthorized', status: 401, title: 'The caller is not authenticated' }
export const NOT_FOUND: ProblemKind = { code: 'not-found', status: 404, title: 'There is no such resource' }
export const ORDER_CLOSED: ProblemKind = { code: 'order-closed', status: 409, title: 'The order is no longer pending' }
export const INTERNAL_ERROR: ProblemKind = { code: 'internal-error', status: 500, title: 'The server failed' }
