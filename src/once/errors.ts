/** Another transaction has the key, and has neither committed nor rolled back. It is retried, so users never see it. */
export class KeyHeld extends Error {}

/** The wait for another transaction has run out. That transaction may yet commit this key. */
export class Conflict extends Error {
  readonly code = 'conflict'

  constructor(cause?: unknown) {
    super('Another transaction still holds this key, or what the request must write.', { cause })
  }
}

export class KeyReused extends Error {
  readonly code = 'idempotency-key-reused'

  constructor() {
    super('This key was first used with different input. Resend that input, or use a new key for a new request.')
  }
}
