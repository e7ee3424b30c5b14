// Packs the two slim packages from the built source. Usage: npm run pack -- [FOLDER]
import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'

const main = JSON.parse(readFileSync('package.json', 'utf8'))
const rangesOf = (...names: string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, main.dependencies[name] ?? main.peerDependencies[name]]))

const PACKAGES = [
  {
    name: 'idempotent-orders-client',
    description: 'A client for the idempotent-orders API that retries safely',
    exports: { '.': main.exports['./client'] },
    files: ['dist'],
    sideEffects: false,
  },
  {
    name: 'fastify-idempotent-routes',
    description:
      "Idempotency keys for Fastify routes, committed in the same Postgres transaction as the route's writes",
    exports: { '.': main.exports['./plugin'], './once': main.exports['./once'] },
    // For TypeScript's older module resolution, which does not read `exports`.
    typesVersions: { '*': { once: [main.exports['./once'].types] } },
    files: ['dist', 'sql'],
    keywords: main.keywords.filter((word: string) => word !== 'orders'),
    dependencies: rangesOf('@types/pg', 'fastify-plugin', 'safe-stable-stringify'),
    // An ORM knows a pool by its class, so pg must be the host's own copy. From TypeBox we take only a type.
    peerDependencies: { ...rangesOf('fastify', 'pg'), typebox: '^1.0.0' },
    peerDependenciesMeta: { fastify: { optional: true }, typebox: { optional: true } },
  },
]

/** The built modules that `entries` import, directly or not, each with its declarations. */
function builtFiles(entries: string[]): Set<string> {
  const files = new Set<string>()
  const add = (module: string): unknown => files.add(module).add(module.replace(/\.js$/, '.d.ts'))
  entries.forEach((entry) => add(join(entry)))
  for (const file of files) {
    for (const [, path = ''] of readFileSync(file, 'utf8').matchAll(/(?:from |import[ (])['"](\.[^'"]+)\.[jt]s['"]/g)) {
      add(join(dirname(file), `${path}.js`))
    }
  }
  return files
}

const destination = resolve(process.argv[2] ?? '.')
mkdirSync(destination, { recursive: true })

for (const { name, exports, ...rest } of PACKAGES) {
  const folder = mkdtempSync(join(tmpdir(), `${name}-`))
  const entries = Object.values(exports).map((entry) => entry.default)
  for (const path of [...builtFiles(entries), 'sql', 'LICENSE']) cpSync(path, join(folder, path), { recursive: true })
  cpSync(`packages/${name}.md`, join(folder, 'README.md'))

  const { version, license, type, engines } = main
  const manifest = { name, version, license, type, engines, types: exports['.'].types, ...rest }
  const withManifest = { ...exports, './package.json': './package.json' }
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, exports: withManifest }, null, 2))
  execFileSync('npm', ['pack', '--silent', '--pack-destination', destination], { cwd: folder, stdio: 'inherit' })
  rmSync(folder, { recursive: true })
}
