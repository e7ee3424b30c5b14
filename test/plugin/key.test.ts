import * as fc from 'fast-check'
import t from 'tap'
import { parseKey } from '../../src/plugin/key.ts'

fc.configureGlobal({ seed: 20270104, numRuns: 5000 })

t.test('keys', async (t) => {
  const cases = [
    [' abc ', 'abc'],
    ['"abc"', 'abc'],
    ['"a, b"', 'a, b'],
    ['"a\\"b\\\\"', 'a"b\\'],
    ['a"b', 'a"b'],
    ['"', '"'],
    ['nullable', 'nullable'],
    [`"${'k'.repeat(255)}"`, 'k'.repeat(255)],
  ]
  for (const [header, key] of cases) t.equal(parseKey(header), key)
})

t.test('missing keys', async (t) => {
  for (const header of [undefined, '', '  ', '""', '" "'])
    t.throws(() => parseKey(header), { code: 'missing-idempotency-key' })
})

t.test('invalid keys', async (t) => {
  const malformed = ['k'.repeat(256), 'é', 'a\tb', 'abc\u00a0', 'a, b', '"a", "b"', ['a', 'b']]
  const placeholders = [
    'undefined',
    'NULL',
    'None',
    'nil',
    'NaN',
    '"null"',
    '[object Object]',
    '00000000-0000-0000-0000-000000000000',
    '0'.repeat(32),
    '{00000000-0000-0000-0000-000000000000}',
    '{{$guid}}',
    '${key}',
    'order-${id}',
  ]
  for (const header of [...malformed, ...placeholders])
    t.throws(() => parseKey(header), { code: 'invalid-idempotency-key' }, String(header))
})

t.test('the quoted form carries any printable key', async (t) => {
  const key = fc.string({ maxLength: 250 }).map((middle) => `<${middle.replaceAll('{', '(')}>`)
  await t.resolves(fc.assert(fc.property(key, (key) => parseKey(JSON.stringify(key)) === key)))
})

t.test('any header gives a storable key or a key problem', async (t) => {
  const property = fc.property(
    fc.oneof(fc.string({ maxLength: 300, size: 'max' }), fc.string({ unit: 'binary' })),
    (header) => {
      try {
        return /^(?! )[ -~]{1,255}(?<! )$/.test(parseKey(header))
      } catch (error) {
        return /^(missing|invalid)-idempotency-key$/.test(error.code)
      }
    },
  )
  await t.resolves(fc.assert(property))
})
