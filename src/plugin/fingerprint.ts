// What a request means, taken before validation, hooks or the handler can edit it. Stored digests depend on these forms.
import type { FastifyRequest } from 'fastify'
import { canonical, DEEPEST_NESTING, digest, isPlainObject, NestedTooDeeply } from '../once/digest.ts'
import { misuse } from '../once/options.ts'
import { MALFORMED_REQUEST, Problem } from './problem.ts'

type Params = Record<string, unknown>

export const FINGERPRINT = Symbol('fingerprint')
export type Fingerprinted = FastifyRequest & { [FINGERPRINT]?: Fingerprint }

/** Fastify has no hook between its parser and the app's own preValidation hooks, which may edit the body. */
const WATCHED_BODY = {
  configurable: true,
  enumerable: true,
  get(this: Fingerprinted): unknown {
    return this[FINGERPRINT]?.body
  },
  set(this: Fingerprinted, body: unknown): void {
    this[FINGERPRINT]?.setBody(body)
  },
}

function attempt(work: () => string): string | Error {
  try {
    return work()
  } catch (error) {
    return error instanceof NestedTooDeeply
      ? new Problem(MALFORMED_REQUEST, 'The body is nested too deeply. Flatten it.')
      : (error as Error)
  }
}

export class Fingerprint {
  /** What `request.body` now is. */
  body: unknown
  #isParsed = false
  readonly #request: FastifyRequest
  readonly #takesBody: boolean
  readonly #sentParams: [name: string, value: unknown][]
  readonly #query: string | Error
  #body: string | Error | undefined

  /** Call it before the body is parsed. `url` is the route's pattern. */
  constructor(request: FastifyRequest, url: string, takesBody: boolean) {
    this.#request = request
    this.body = request.body
    this.#takesBody = takesBody
    // What a hook has added may differ on a retry, which would then count as another key and commit again.
    this.#sentParams = Object.entries(request.params as Params).filter(([name]) =>
      url.includes(name === '*' ? name : `:${name}`),
    )
    this.#query = attempt(() => canonical(request.query))

    Object.defineProperty(request, 'body', WATCHED_BODY)
  }

  setBody(body: unknown): void {
    this.body = body
    if (!this.#isParsed) this.takeBody()
    this.#isParsed = true
  }

  /** Call it again just before validation, for a body that a hook has read, as `@fastify/multipart` does. */
  takeBody(): void {
    const { body } = this
    if (body !== undefined) this.#body ??= attempt(() => canonical(body))
  }

  /** Tells a retry from a reused key. It throws if the input could not be read. */
  inputDigest(): string {
    const { method, headers } = this.#request
    if (this.#body === undefined && (Number(headers['content-length']) > 0 || headers['transfer-encoding'])) {
      throw misuse('the body cannot be fingerprinted, because its parser left it unread: make it set request.body')
    }
    const body = this.#body === undefined || (this.#body === '{}' && !this.#takesBody) ? 'null' : this.#body
    if (body instanceof Error) throw body
    if (this.#query instanceof Error) throw this.#query
    return digest(`["${method}",${this.#query},${body}]`)
  }

  /** The path parameters by name, as they were sent. */
  pathDigest(): string {
    if (this.#sentParams.some(([, value]) => typeof value === 'object')) {
      throw misuse('an onRequest hook must not replace a path parameter with an object')
    }
    return this.#sentParams.length > 0 ? digest(canonical(Object.fromEntries(this.#sentParams))) : ''
  }

  /** The path parameters by position, as validated. Where a hook has put a record in one's place, what was sent counts. */
  pathValues(): string[] {
    const params = this.#request.params as Params
    return this.#sentParams.map(([name, sent]) => {
      const value = params[name] instanceof Date ? params[name].toJSON() : params[name]
      return String(['string', 'number', 'bigint', 'boolean'].includes(typeof value) ? value : sent)
    })
  }
}

/** Copies JSON data. Unlike structuredClone, it keeps the class instances and functions that a hook added. */
function copy(value: unknown, levels: number = DEEPEST_NESTING): unknown {
  if (typeof value !== 'object' || value === null || levels === 0) return value
  if (Array.isArray(value)) return value.map((child) => copy(child, levels - 1))
  if (!isPlainObject(value)) return value
  const fields: Params = { ...value }
  for (const name of Object.keys(fields)) fields[name] = copy(fields[name], levels - 1)
  return fields
}

/** Returns the function that puts the input back, so that a handler that runs again does not meet its own edits. */
export function rememberInput(request: FastifyRequest): () => void {
  const original = copy({ body: request.body, query: request.query, params: request.params })
  return () => void Object.assign(request, copy(original))
}
