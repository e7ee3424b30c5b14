import { createRequire } from 'node:module'
import { Type, type StaticDecode, type TCodec, type TString } from 'typebox'
import { Value } from 'typebox/value'
import { isLoopback } from './tenants.ts'

export const { version } = createRequire(import.meta.url)('../../package.json') as { version: string }

const matching = (pattern: RegExp, description: string, fallback?: string): TString =>
  Type.String({ pattern: `^(${pattern.source})$`, description, default: fallback })

const decoded = <Result>(text: TString, decode: (value: string) => Result): TCodec<TString, Result> =>
  Type.Decode(text, decode)

const listOf = (item: RegExp, description: string): TCodec<TString, string[]> =>
  decoded(matching(new RegExp(`|${item.source}( *, *${item.source})*`), description, ''), (list) =>
    list === '' ? [] : list.split(',').map((entry) => entry.trim()),
  )

/** Each description says what the value must be. */
const Environment = Type.Object({
  DATABASE_URL: Type.Optional(matching(/postgres(ql)?:\/\/.*/, 'a postgres:// URL')),
  DATA_DIR: matching(/.+/, "the embedded database's folder", './data'),
  HOST: matching(/[\w.:%-]+/, 'a host name or an IP address', '127.0.0.1'),
  PORT: decoded(matching(/\d{1,5}/, 'a port number up to 65535', '3000'), Number),
  GATEWAY_SECRET: listOf(/[!-+\--~]{32,}/, 'secrets of 32 or more visible ASCII characters, separated by commas'),
  BASE_PATH: decoded(matching(/(\/[\w.~-]+)*\/?/, 'a path such as /shop/v1', ''), (path) => path.replace(/\/$/, '')),
  CORS_ORIGINS: listOf(/https?:\/\/[^\s,/*]+\/?/, 'origins such as https://shop.example, separated by commas'),
  MIGRATE: decoded(matching(/true|false/, 'true or false', 'true'), (flag) => flag === 'true'),
  DATABASE_POOL_SIZE: decoded(matching(/[1-9]\d{0,2}/, 'a whole number from 1 to 999', '10'), Number),
  LOG_LEVEL: matching(
    /fatal|error|warn|info|debug|trace|silent/,
    'fatal, error, warn, info, debug, trace or silent',
    'info',
  ),
})

export type Settings = StaticDecode<typeof Environment>

const RULES = Environment.properties as Record<keyof Settings, { description?: string; default?: string }>

export const SETTINGS_HELP: string = Object.entries(RULES)
  .map(([name, rule]) => `  ${name.padEnd(20)}${rule.description}${rule.default ? ` (default: ${rule.default})` : ''}`)
  .join('\n')

// psql takes a list, in either of these places, and tries each host in turn. pg does not.
const SEVERAL_HOSTS = /^\w+:\/\/[^/?]*,[^/?@]*([/?]|$)|[?&]host=[^&]*,/

const mustBe = (name: keyof Settings): Error => new Error(`${name} must be ${RULES[name].description}`)

/** Throws one line that names the bad setting, and never its value, which may be a secret. */
export function readSettings(environment: Record<string, string | undefined>): Settings {
  // Compose and shells pass an unset variable as an empty one.
  const given = Object.keys(RULES).map((name) => [name, environment[name]?.trim() || undefined])
  const values = Value.Default(Environment, Object.fromEntries(given))
  const [error] = Value.Errors(Environment, values)
  if (error) throw mustBe(error.instancePath.slice(1) as keyof Settings)
  const settings = Value.Decode(Environment, values)
  if (settings.PORT > 65_535) throw mustBe('PORT')
  if (SEVERAL_HOSTS.test(settings.DATABASE_URL ?? '')) {
    throw new Error('DATABASE_URL must name one host: use a DNS name or a proxy that follows the primary')
  }
  if (!settings.CORS_ORIGINS.every((origin) => URL.canParse(origin))) throw mustBe('CORS_ORIGINS')
  return settings
}

/** Refuses the settings that would expose orders, or keep them where they are not safe. */
export function requireSafeToServe({ GATEWAY_SECRET, HOST, DATABASE_URL }: Settings): void {
  if (GATEWAY_SECRET.length === 0 && !isLoopback(HOST)) {
    throw new Error('HOST must be a loopback address unless GATEWAY_SECRET is set')
  }
  if (GATEWAY_SECRET.length > 0 && !DATABASE_URL) {
    throw new Error('GATEWAY_SECRET needs DATABASE_URL: the embedded database is for development')
  }
}
