import pg from 'pg'
import { DATABASE_TIMEOUT_MS } from './connection.ts'

export interface Database {
  pool: pg.Pool
  close: () => Promise<void>
}

export function connect(config: pg.PoolConfig): Database {
  const pool = new pg.Pool({
    fallback_application_name: 'idempotent-orders',
    connectionTimeoutMillis: DATABASE_TIMEOUT_MS,
    ...config,
  })
  // The pool drops an idle connection that breaks. If the outage lasts, the next request reports it.
  pool.on('error', () => {})
  return { pool, close: () => pool.end() }
}

/**
 * pg verifies the server's certificate in every TLS mode, but warns over many lines that its next major version will
 * not. Naming the strict mode keeps the verification and ends the warning. `uselibpqcompat` asks for psql's meanings.
 */
export function connectTo(url: string, poolSize: number): Database {
  const weakMode = /(?<=[?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/
  const connectionString = /[?&]uselibpqcompat=true/.test(url) ? url : url.replace(weakMode, 'verify-full')
  return connect({ connectionString, max: poolSize })
}

const TLS_ADVICE: [symptom: RegExp, advice: string][] = [
  [
    /SELF_SIGNED_CERT|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)/,
    "The certificate is verified in every sslmode: add sslrootcert=FILE, with the server's certificate or its CA's",
  ],
  [/ERR_TLS_CERT_ALTNAME_INVALID/, 'Connect by a host name that the certificate lists'],
  [/does not support SSL/, 'There is no fallback to plain text: turn TLS on in the server, or use sslmode=disable'],
  [/pg_hba.*no encryption/, 'If the server needs TLS, add sslmode=verify-full'],
]

/** The fix for a URL that works in psql, which verifies less than pg does and tries both with and without TLS. */
export const tlsAdvice = ({ code, message }: NodeJS.ErrnoException): string | undefined =>
  TLS_ADVICE.find(([symptom]) => symptom.test(`${code} ${message}`))?.[1]
