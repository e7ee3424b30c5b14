import type { onRequestHookHandler } from 'fastify'
import { validationFailed } from '../plugin/field-errors.js'
import { Problem } from '../plugin/problem.js'
import { NOT_FOUND } from './problems.js'

const POSSIBLE_ID = /^[1-9]\d{0,14}$/

export const noSuchOrder = (): Problem =>
  new Problem(NOT_FOUND, 'You have no order with this id. Use the id that its creation returned.')

/** An id that no order could have is a 404 like any other, and `0x1` or `1.0` is not order 1. */
export const requirePossibleId: onRequestHookHandler = (request, _reply, done): void => {
  done(POSSIBLE_ID.test((request.params as { id: string }).id) ? undefined : noSuchOrder())
}

export const encodeCursor = (id: number): string => Buffer.from(`after:${id}`).toString('base64url')

export function decodeCursor(cursor: string): number {
  const id = Buffer.from(cursor, 'base64url').toString().slice('after:'.length)
  if (POSSIBLE_ID.test(id) && encodeCursor(Number(id)) === cursor) return Number(id)
  throw validationFailed([{ field: 'cursor', code: 'invalid', message: "must be an earlier page's next_cursor" }])
}
