type Operation = [path: string, method: string]
interface Parameter {
  get: (field: string) => unknown
}
interface RowProps {
  pathMethod: Operation
  rawParam: Parameter
}

/** The little of Swagger UI's plugin system that is used here. */
interface System {
  React: {
    useEffect: (effect: () => void, on: unknown[]) => void
    createElement: (type: unknown, props: object) => unknown
  }
  specActions: { changeParamByIdentity: (operation: Operation, parameter: Parameter, value: string) => void }
  specSelectors: { parameterValues: (operation: Operation) => Parameter }
  oas3Selectors: { requestBodyValue: (...operation: Operation) => unknown }
}

/**
 * A Swagger UI plugin that fills in `Idempotency-Key`. Executing the same request again keeps the
 * key, which shows a replay. A changed request gets a new key, unless the user typed their own.
 *
 * It runs in the browser from its source text, so it may use nothing from outside its body.
 */
export function freshKeys(system: System): object {
  const offers = new Map<string, { parameter: Parameter; key: string; usedFor?: string }>()

  function offerKey(operation: Operation, parameter: Parameter, usedFor?: string): void {
    // crypto.randomUUID is missing from pages that are served over plain HTTP.
    const key = Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16)).join('-')
    offers.set(operation.join(), { parameter, key, usedFor })
    system.specActions.changeParamByIdentity(operation, parameter, key)
  }

  function renewKeyIfRequestChanged(operation: Operation): void {
    const offer = offers.get(operation.join())
    const values = system.specSelectors.parameterValues(operation)
    if (!offer || values.get('header.Idempotency-Key') !== offer.key) return
    const request = JSON.stringify([values.get('path.id'), system.oas3Selectors.requestBodyValue(...operation)])
    offer.usedFor ??= request
    if (offer.usedFor !== request) offerKey(operation, offer.parameter, request)
  }

  return {
    wrapComponents: {
      parameterRow: (Row: unknown) => (props: RowProps) => {
        system.React.useEffect(() => {
          if (props.rawParam.get('name') === 'Idempotency-Key') offerKey(props.pathMethod, props.rawParam)
        }, [])
        return system.React.createElement(Row, props)
      },
    },
    statePlugins: {
      spec: {
        wrapActions: {
          execute: (execute: (call: object) => unknown) => (call: { path: string; method: string }) => {
            renewKeyIfRequestChanged([call.path, call.method])
            return execute(call)
          },
        },
      },
    },
  }
}
