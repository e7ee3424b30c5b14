import { setImmediate as nextTurn } from 'node:timers/promises'
import type { FastifyReply } from 'fastify'
import { Conflict } from '../once/errors.ts'
import { misuse } from '../once/options.ts'

type Headers = ReturnType<FastifyReply['getHeaders']>
type Done = (error: null, payload?: unknown) => void
type Around = <Value>(work: () => Value) => Value

/** These describe the body's very bytes, so they go with the saved body whatever a hook makes of a replay. */
const BODY_HEADERS = ['content-type', 'content-encoding', 'content-digest', 'etag']

/** The handler left its route, as `reply.callNotFound()` does, so the route's hooks will not see its answer. */
export class LeftRoute extends Error {
  readonly payload: unknown

  constructor(payload: unknown) {
    super('The handler passed the request on.')
    this.payload = payload
  }
}

/**
 * Holds a handler's response in the route's first `onSend` hook, after the host has serialized it and before a byte
 * has left. When the transaction has ended, the response is released, or another takes its place.
 */
export class HeldReply {
  readonly #reply: FastifyReply
  readonly #send: FastifyReply['send']
  readonly #statusBefore: number
  headersBefore: Partial<Headers> = {}
  hasRun = false

  #run: { resolve: (payload: unknown) => void; reject: (error: unknown) => void } | undefined
  #handlerHasSent = false
  #held: { hook: 'onSend' | 'onError'; done: Done } | undefined
  #replacement: { status: number; bodyHeaders: unknown[]; body: unknown; isGone: boolean } | undefined

  constructor(reply: FastifyReply) {
    this.#reply = reply
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it is put back on the same reply
    this.#send = reply.send
    this.#statusBefore = reply.statusCode
  }

  /** Runs a handler as Fastify would, and resolves to its serialized payload. Its hooks run inside `around` too. */
  record(handler: () => unknown, around: Around): Promise<unknown> {
    const reply = this.#reply
    return new Promise((resolve, reject) => {
      // Such a handler may still be running, and would share the reply with its own second run.
      if (this.#handlerHasSent || reply.sent) throw new Conflict()
      if (this.hasRun) this.#reset()
      else this.#prepare()
      this.hasRun = true
      this.#held = undefined
      const run = (this.#run = { resolve, reject })

      let hasSent = false
      const send = (payload: unknown): void => {
        if (hasSent || this.#run !== run) return
        hasSent = true
        if (payload instanceof Error) reject(payload)
        else if (reply.request.is404) reject(new LeftRoute(payload))
        else around(() => void this.#send.call(reply, payload))
      }
      reply.send = (payload?: unknown) => {
        this.#handlerHasSent = true
        send(payload)
        return reply
      }

      const result = around(handler)
      // A handler that is not async and returns nothing will call `send` itself.
      if (result === undefined || result === reply) return
      Promise.resolve(result)
        .then(send)
        .catch((error: Error) =>
          this.#handlerHasSent ? reply.log.error({ err: error }, 'The handler threw after it had sent') : reject(error),
        )
    })
  }

  #prepare(): void {
    this.headersBefore = this.#reply.getHeaders()
    const cookies = this.headersBefore['set-cookie']
    if (Array.isArray(cookies)) this.headersBefore['set-cookie'] = [...cookies]
    this.#guardRawReply()
  }

  /** Bytes that went straight to the socket would acknowledge a write that has not committed. */
  #guardRawReply(): void {
    const { raw } = this.#reply
    const refuse = (): Error => {
      const error = misuse('a hijacked or raw response cannot be saved, so nothing committed: use reply.send')
      this.#run?.reject(error)
      return error
    }
    this.#reply.hijack = () => {
      throw refuse()
    }
    const writeHead = raw.writeHead.bind(raw) as (status: number, ...rest: unknown[]) => typeof raw
    raw.writeHead = (status: number, ...rest: unknown[]) => {
      // It cannot throw, because a piped stream calls it where nothing would catch that.
      if (this.#run) raw.destroy(refuse())
      // An abandoned handler may still be setting a status.
      return writeHead(this.#replacement?.status ?? status, ...rest)
    }
  }

  onSend(payload: unknown, done: Done): void {
    const replacement = this.#replacement
    if (this.#run) {
      this.#held = { hook: 'onSend', done }
      this.#run.resolve(payload)
    } else if (!replacement) {
      done(null, payload)
    } else if (!replacement.isGone) {
      // Whichever response gets here first, an abandoned handler's included, carries the replacement. Any other stops here.
      replacement.isGone = true
      this.#reply.code(replacement.status)
      BODY_HEADERS.forEach((name, index) => this.#setHeader(name, replacement.bodyHeaders[index]))
      done(null, replacement.body ?? null)
    }
  }

  /** A hook or the serializer has failed. The error waits here for the rollback, before the error handler sees it. */
  onError(error: unknown, done: () => void): void {
    if (this.#replacement?.isGone) this.#replacement = undefined
    if (!this.#run) return done()
    this.#held = { hook: 'onError', done }
    this.#run.reject(error)
  }

  /** Lets the handler's own response go on. */
  release(payload: unknown): void {
    this.#end()?.done(null, payload)
  }

  /** Sends `body` with the reply's present status and headers, in place of whatever the handler answered. */
  replace(body: unknown): void {
    const reply = this.#reply
    const held = this.#end()
    this.#replacement = {
      status: reply.statusCode,
      bodyHeaders: BODY_HEADERS.map((name) => reply.getHeader(name)),
      body,
      isGone: false,
    }
    if (held?.hook === 'onError') held.done(null)
    else reply.send(body)
  }

  /** Hands the error to the host's error handler. Only a throw can do that for a value that is not an `Error`. */
  fail(error: unknown): void {
    const reply = this.#reply
    const held = this.#end()
    // An error handler that sets no status must not acknowledge the write.
    if (held?.hook === 'onSend') this.#reset()
    else if (reply.statusCode < 400) reply.code(this.#statusBefore)

    if (held?.hook === 'onError') held.done(null)
    else if (error instanceof Error) reply.send(error instanceof LeftRoute ? error.payload : error)
    else throw error
  }

  /** Discards the handler's answer. One that has just been refused a query gets a moment to make that answer first. */
  async discard(): Promise<void> {
    if (this.hasRun) await nextTurn()
    this.#reset()
  }

  /** Undoes what the handler has set on the reply. */
  #reset(): void {
    if (!this.hasRun) return
    for (const name of Object.keys(this.#reply.getHeaders())) this.#reply.removeHeader(name)
    this.#reply.code(this.#statusBefore).headers(this.headersBefore)
  }

  #end(): { hook: string; done: Done } | undefined {
    if (this.hasRun) this.#reply.send = this.#send
    this.#run = undefined
    return this.#held
  }

  #setHeader(name: string, value: unknown): void {
    if (value === this.#reply.getHeader(name)) return
    if (value === undefined) this.#reply.removeHeader(name)
    else this.#reply.header(name, value)
  }
}
