import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import typescript from 'typescript-eslint'

/** Imports run one way. Each folder of src may import only the folders listed for it, and nothing above them. */
const MAY_IMPORT = {
  service: ['orders', 'plugin', 'once', 'postgres'],
  orders: ['plugin', 'once', 'postgres'],
  plugin: ['once', 'postgres'],
  once: ['postgres'],
  postgres: [],
}

const STRICT_FORMS = { same: 'strictSame', notSame: 'strictNotSame', has: 'hasStrict', notHas: 'notHasStrict' }

const forbidding = (files, regex, message) => ({
  files: [files],
  rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
})

export default defineConfig(
  { ignores: ['dist', '.tap', 'src/client/generated.ts'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { rules: { 'no-undef': 'off', '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }] } },
  {
    files: ['test/**'],
    rules: {
      '@typescript-eslint/no-explicit-any': 'off',
      'no-restricted-properties': [
        'error',
        ...Object.entries(STRICT_FORMS).map(([loose, strict]) => ({
          object: 't',
          property: loose,
          message: `It takes 1 for '1', and null for undefined. Use t.${strict}.`,
        })),
      ],
    },
  },
  {
    files: ['src/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/cli.ts'],
    rules: {
      'no-restricted-globals': [
        'error',
        { name: 'process', message: 'Only cli.ts reads the environment or handles signals.' },
      ],
    },
  },
  Object.entries(MAY_IMPORT).map(([folder, allowed]) =>
    forbidding(
      `src/${folder}/**`,
      `^\\.\\./(?!(${allowed.join('|')})/)${allowed.includes('once') ? '' : '|fastify'}`,
      `${folder} may import only: ${allowed.join(', ') || 'itself'}. Fastify stays above once.`,
    ),
  ),
  forbidding('src/client/**', '^(?!\\./)', 'The client imports nothing but its own files.'),
)
