import { validateHeaderName, validateHeaderValue } from 'node:http'
import type { FastifyReply } from 'fastify'
import type { SerializedResponse } from './store.js'

export interface HandlerResponse {
  status: number
  body?: unknown
  headers?: Record<string, string | string[]>
}

/** Serializes by the route's response schema. It throws on whatever could not be sent later. */
export function serialize(reply: FastifyReply, { status, body, headers = {} }: HandlerResponse): SerializedResponse {
  if (!Number.isInteger(status) || status < 200 || status > 599) {
    throw new TypeError('The handler must return { status, body }, with a status from 200 to 599.')
  }
  const lowerCased: SerializedResponse['headers'] = {}
  for (const [name, value] of Object.entries(headers)) {
    validateHeaderName(name)
    validateHeaderValue(name, value as string)
    lowerCased[name.toLowerCase()] = value
  }
  const stringify =
    reply.getSerializationFunction(String(status), 'application/json') ?? reply.getSerializationFunction(String(status))
  if (body === undefined) return { status, headers: lowerCased, body: '' }
  const text = typeof stringify === 'function' ? stringify(body as Record<string, unknown>) : JSON.stringify(body)
  return { status, headers: lowerCased, body: text }
}
