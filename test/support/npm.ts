import { run } from './programs.ts'

// npm keeps the user's own registry and proxy settings, but not those of the npm that runs the tests.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(NODE_OPTIONS|_?TAP|npm_config_(local_)?prefix)/.test(name)),
)

export const npm = (cwd, ...args) => run('npm', ['--prefer-offline', '--no-audit', ...args], { cwd, env })
