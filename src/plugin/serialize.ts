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
  return { status, headers: lowerCased, body: body === undefined ? '' : serializeBody(reply, status, body) }
}

/** Looks for the schema where Fastify looks. A schema also filters, so passing one over would leak fields. */
export function serializeBody(reply: FastifyReply, status: number, body: unknown): string {
  for (const name of [String(status), `${Math.floor(status / 100)}xx`, 'default']) {
    for (const mediaType of ['application/json', undefined, '*/*']) {
      const serializer = reply.getSerializationFunction(name, mediaType)
      if (typeof serializer === 'function') return serializer(body as Record<string, unknown>)
    }
  }
  return JSON.stringify(body)
}
