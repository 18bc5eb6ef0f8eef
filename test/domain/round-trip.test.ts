// A configuration arrives exactly as it was, or is refused with its place named.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { safe } from '../../src/cli/output.ts';
import { encodeConfig } from '../../src/domain/config/config.ts';
import { MAX_FILE_BYTES, parseConfigBody, parseConfigFile, printExport } from '../../src/domain/config/config-file.ts';
import { coded } from '../support/errors.ts';
import { Fleet } from './support.ts';

const SEEDED = { seed: 1, numRuns: 300 };

/** Text that YAML, JSON or a terminal could take for something else. */
const AWKWARD = [
  ...[
    '1.10',
    '+491701234',
    '1234e5',
    '007',
    '0x1F',
    '.inf',
    '-0',
    'true',
    'Null',
    '~',
    'yes',
    '2030-01-01',
    '<<',
    '---',
  ],
  ...[
    'C:\\apps\\erp',
    '#fff',
    '&x',
    '*x',
    '!x',
    '// x',
    '# revision 9',
    '__proto__',
    'revision',
    'config',
    'k'.repeat(1100),
  ],
  ...' \t\n\r\0\x1b\x7f\x85\xa0\u2028\u202e\u3000\ufeff\ufffd\ud800\'"\\:-?,[]{}|>%@`é😀',
];
const text = fc
  .array(
    fc.oneof(
      fc.constantFrom(...AWKWARD),
      fc.string({ unit: fc.integer({ min: 0, max: 0x10ffff }).map(String.fromCodePoint), maxLength: 3 }),
    ),
    { maxLength: 3 },
  )
  .map((parts) => parts.join(''));
const number = fc
  .oneof(fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true }), fc.constantFrom(2 ** 53, 1e20, 1e21, 1e-7))
  .map((value) => value + 0);
const { object: configs } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, text, number, fc.boolean(), fc.constant(null), tie('list'), tie('object')),
  list: fc.array(tie('value'), { maxLength: 3 }),
  object: fc.array(fc.tuple(text, tie('value')), { maxLength: 5 }).map(Object.fromEntries),
}));

/** As `print` writes them. */
const printed = (lines: string[]) => Buffer.from(lines.map((line) => `${safe(line)}\n`).join(''));

test('what get prints, as YAML or JSON and under any name, is read as the same configuration and revision', () => {
  const names = fc.constantFrom('c.yaml', 'c.json', 'c');
  const property = fc.property(
    configs,
    fc.nat(),
    fc.option(text, { nil: undefined }),
    names,
    (config, revision, copyOf, name) => {
      const expected = { text: JSON.stringify(config), revision };
      expect(parseConfigFile(printed(printExport({ revision, config, copyOf })), name)).toEqual(expected);
      expect(parseConfigFile(printed([JSON.stringify({ revision, config, copyOf })]), name)).toEqual(expected);
      expect(parseConfigBody(Buffer.from(JSON.stringify(config, null, 1)), 0)).toBe(expected.text);
    },
  );
  fc.assert(property, SEEDED);
});

test('so is a configuration that looks like what get prints, or that indentation would make too large', () => {
  const deep = Array.from({ length: 62 }).reduce((inner) => ({ a: inner }), { list: Array(40_000).fill(0) });
  for (const config of [{ revision: 3, config: {} }, deep]) {
    for (const lines of [printExport({ revision: 7, config }), [JSON.stringify({ revision: 7, config })]]) {
      expect(printed(lines).length).toBeLessThan(MAX_FILE_BYTES);
      expect(parseConfigFile(printed(lines), 'c.json')).toEqual({ text: JSON.stringify(config), revision: 7 });
    }
  }
});

test('a word without quotes in YAML stays that text, becomes the number that is written so, or is refused', () => {
  const words = fc.string({ unit: fc.constantFrom(...'00119+-.eExo_'), minLength: 1, maxLength: 20 });
  const property = fc.property(words, (word) => {
    const read = attempt(() => `${JSON.parse(parseConfigFile(Buffer.from(`a: 1\nb: ${word}`), 'c.yaml').text).b}`);
    expect([word, 'c.yaml, line 2']).toContain(read);
  });
  fc.assert(property, { ...SEEDED, numRuns: 1000 });
});

test('a whole number in JSON keeps every digit, or is refused', () => {
  const property = fc.property(fc.bigInt(-(10n ** 20n), 10n ** 20n), fc.nat(6), (large, shift) => {
    const json = `{"id":${large / 10n ** BigInt(shift)}}`;
    expect([json, 'The request, line 1']).toContain(attempt(() => parseConfigBody(Buffer.from(json), 0)));
  });
  fc.assert(property, SEEDED);
});

test('an update reaches other hosts, and their copies on disk, as it was', async () => {
  const fleet = new Fleet();
  fleet.voters = ['m'];
  await fleet.up('m', { fixed: true });
  await fleet.up('h', { cached: true });
  const config = { all: fc.sample(configs, { seed: 2, numRuns: 100 }) };
  await fleet.follow('h', await fleet.set(config));
  fleet.crash('mh');
  expect(JSON.stringify((await fleet.up('h', { cached: true })).config)).toBe(JSON.stringify(config));
});

test.each([
  [-0, 'is -0'],
  [1n, 'is a bigint'],
  [Array(1), 'is undefined'],
  [new Map(), 'is a Map'],
  [new (class Stack extends Array {})(), 'is a Stack'],
  [Object.assign([1], { total: 1 }), 'has the property total'],
  [{ [Symbol('key')]: 1 }, 'has the property Symbol(key)'],
  [Object.defineProperty({}, 'toJSON', { value: () => 1 }), 'has the property toJSON'],
])('what JSON would change is refused: %#', (value, words) => {
  expect(() => encodeConfig({ a: [value] })).toThrow(coded('INVALID_CONFIG', '"a.0', words));
});

/** The result, or the place that the refusal names. */
function attempt(read: () => string) {
  try {
    return read();
  } catch (error) {
    return error.message.split(':')[0];
  }
}
