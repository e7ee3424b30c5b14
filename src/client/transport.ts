/** What the client reads of a `Response`. */
export interface Answer extends Pick<Response, 'ok' | 'status' | 'text'> {
  headers: Pick<Headers, 'get'>
}

/** `fetch`, or as much of it as the client needs. */
export type Transport = (url: string, init: RequestInit) => Promise<Answer>

/**
 * A value for the option `fetch` that sends through `node:http`, which costs less than `fetch`. Only for Node.
 * It is not the default, since it passes by whatever wraps or configures the global `fetch`.
 */
export const nodeHttp: Transport = (url, { method, headers, body, signal }) =>
  new Promise((resolve, reject) => {
    // Unlike an import, this is nothing that a bundler would try to resolve for a browser.
    const node = globalThis.process
    const { request } = /^https:/i.test(url) ? node.getBuiltinModule('node:https') : node.getBuiltinModule('node:http')
    const sent = request(url, { method, headers: headers as Record<string, string> }, (response) => {
      const status = response.statusCode ?? 0
      let text = ''
      response.setEncoding('utf8').on('error', reject)
      response.on('data', (chunk: string) => (text += chunk))
      response.on('end', () =>
        resolve({
          ok: status >= 200 && status < 300,
          status,
          headers: { get: (name) => response.headers[name]?.toString() ?? null },
          text: () => Promise.resolve(text),
        }),
      )
    })
    signal?.addEventListener('abort', () => sent.destroy(signal.reason as Error))
    sent.on('error', reject).end(body)
  })
