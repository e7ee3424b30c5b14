type Operation = [path: string, method: string]

/** Swagger UI keeps its state in Immutable.js maps. */
interface Fields {
  get: (name: string) => unknown
  getIn: (path: string[]) => unknown
}
interface FormProps {
  pathMethod: Operation
  parameters: Fields[]
  tryItOutEnabled: boolean
  onResetClick: (operation: Operation) => void
}
interface ResponseProps {
  method: string
  response: Fields
}

/** The little of Swagger UI's plugin system that is used here. */
interface System {
  React: {
    createElement: (type: unknown, props: object | null, ...children: unknown[]) => unknown
    useEffect: (effect: () => void, on: unknown[]) => void
    useSyncExternalStore: <Value>(subscribe: unknown, read: () => Value) => Value
  }
  getStore: () => { subscribe: unknown }
  specActions: { changeParamByIdentity: (operation: Operation, parameter: Fields, value: string) => void }
  specSelectors: { parameterValues: (operation: Operation) => Fields }
  oas3Selectors: { requestBodyValue: (...operation: Operation) => string | null }
}

declare const sessionStorage: {
  getItem: (name: string) => string | null
  setItem: (name: string, value: string) => void
  removeItem: (name: string) => void
}

/**
 * A Swagger UI plugin that fills in `Idempotency-Key`. A request that this tab has sent before gets the key that it had
 * then, and any other gets a new one. The key changes while the request is edited, never as it is sent, so Execute
 * always sends the key that is on the page.
 *
 * It runs in the browser from its source text, so it may use nothing from outside its body.
 */
export function idempotencyKeys(system: System): object {
  const { createElement: element, useEffect, useSyncExternalStore } = system.React
  /** For each operation, the last key that the page filled in. Any other key in the field was typed. */
  const filledIn = new Map<string, string>()
  const sentKeys = new Set<string>()

  const valueOf = (operation: Operation, name: string): string =>
    (system.specSelectors.parameterValues(operation).get(name) as string | null) ?? ''
  const keyOf = (operation: Operation): string => valueOf(operation, 'header.Idempotency-Key')

  /** Drops what makes no difference to the service: layout, the order of fields, nulls and the currency's case. */
  function normalize(body: string): string {
    const tidy = (name: string, value: unknown): unknown => {
      if (typeof value === 'string') return name === 'currency' ? value.toUpperCase() : value.trim()
      if (typeof value !== 'object' || Array.isArray(value)) return value
      if (!value) return undefined
      const fields = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))
      if (name !== 'metadata') return Object.fromEntries(fields)
      // The service keeps metadata as it is written. As pairs in one string, it is out of this function's reach.
      return fields.length > 0 ? JSON.stringify(fields) : undefined
    }
    try {
      return JSON.stringify(JSON.parse(body), tidy)
    } catch {
      return body
    }
  }

  /** The name under which the request's key is stored. It is a hash, so that the browser keeps no order's text. */
  function requestOf(operation: Operation): string {
    const body = normalize(system.oas3Selectors.requestBodyValue(...operation) ?? '')
    let hash = 0
    for (const character of `${valueOf(operation, 'path.id')} ${body}`) {
      hash = Math.imul(hash ^ character.codePointAt(0)!, 0x01000193)
    }
    return `${operation.join(' ')} ${hash}`
  }

  // crypto.randomUUID is missing from pages that are served over plain HTTP.
  const randomKey = (): string =>
    Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16)).join('-')

  function fillIn(operation: Operation, parameter: Fields, key: string): void {
    filledIn.set(operation.join(), key)
    system.specActions.changeParamByIdentity(operation, parameter, key)
  }

  function renew(operation: Operation, parameter: Fields): void {
    sessionStorage.removeItem(requestOf(operation))
    fillIn(operation, parameter, randomKey())
  }

  function KeyNote({ operation, parameter }: { operation: Operation; parameter: Fields }): unknown {
    const useStore = <Value>(read: () => Value): Value => useSyncExternalStore(system.getStore().subscribe, read)
    const request = useStore(() => requestOf(operation))
    const key = useStore(() => keyOf(operation))
    const earlierKey = useStore(() => sessionStorage.getItem(request))
    const isTyped = key !== '' && key !== filledIn.get(operation.join())

    useEffect(() => {
      if (isTyped) return
      if (earlierKey) sentKeys.add(earlierKey)
      fillIn(operation, parameter, earlierKey ?? (key && !sentKeys.has(key) ? key : randomKey()))
    }, [request])

    let note = 'is new. The page gives each different request its own key, and keeps it for retries in this tab.'
    if (isTyped) note = 'is your own. It stays when you change the request.'
    else if (key === earlierKey) note = 'was sent with this request before, so Execute is a retry.'
    return element(
      'div',
      { className: 'key-note' },
      element('p', { role: 'status' }, ...(key ? ['The key ', element('code', null, key), ` ${note}`] : ['No key.'])),
      element('button', { className: 'btn', onClick: () => renew(operation, parameter) }, 'New key'),
    )
  }

  /** Says in words what only a header or a status would show. */
  function outcomeOf(response: Fields): [kind: string, text: string] | undefined {
    const status = response.get('status') as number | undefined
    if (response.getIn(['headers', 'idempotent-mismatch'])) {
      return [
        'mismatch',
        'This request was not carried out. Its key was first used for a different request, whose answer is below. ' +
          'Press "New key" to send it as a new one.',
      ]
    }
    if (response.getIn(['headers', 'idempotent-replayed'])) {
      return ['replay', 'A replay: this is the answer to an earlier request, and nothing new was stored.']
    }
    if (!status || status >= 500 || response.getIn(['body', 'code']) === 'conflict') {
      return ['unknown', 'The outcome is unknown. Execute again with the same key, which is safe.']
    }
  }

  return {
    wrapComponents: {
      parameters: (Form: unknown) => (props: FormProps) => {
        const parameter = props.parameters.find((each) => each.get('name') === 'Idempotency-Key')
        if (!parameter) return element(Form, props)
        const onResetClick = (operation: Operation): void => {
          props.onResetClick(operation)
          renew(operation, parameter)
        }
        const note = props.tryItOutEnabled && element(KeyNote, { operation: props.pathMethod, parameter })
        return element('div', null, element(Form, { ...props, onResetClick }), note)
      },
      liveResponse: (Response: unknown) => (props: ResponseProps) => {
        const [kind, text] = (props.method === 'post' && outcomeOf(props.response)) || []
        const outcome = text && element('p', { className: `key-outcome ${kind}`, role: 'alert' }, text)
        return element('div', null, outcome, element(Response, props))
      },
    },
    statePlugins: {
      spec: {
        wrapActions: {
          execute: (execute: (call: object) => unknown) => (call: { path: string; method: string }) => {
            const operation: Operation = [call.path, call.method]
            const key = keyOf(operation)
            // Before the request leaves, since the page may be reloaded before any answer comes.
            if (key) sessionStorage.setItem(requestOf(operation), key)
            sentKeys.add(key)
            return execute(call)
          },
        },
      },
    },
  }
}
