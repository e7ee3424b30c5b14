import { hash } from 'node:crypto'
import type { FastifyRequest } from 'fastify'
import { stringify } from 'safe-stable-stringify'
import { Problem } from '../http/problem.js'

/** The order of an object's fields makes no difference. */
const digest = (value: object): string => hash('sha256', stringify(value) ?? '', 'base64url')

export function pathDigest({ params }: FastifyRequest): string {
  return Object.keys(params as object).length ? digest(params as object) : ''
}

export function inputDigest({ method, query, body }: FastifyRequest): string | Problem {
  try {
    return digest([method, query, body])
  } catch (error) {
    if (error instanceof RangeError)
      return new Problem('malformed-request', 'The body is nested too deeply. Flatten it.')
    throw error
  }
}
