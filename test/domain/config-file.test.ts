import { expect, test } from 'vitest';
import { parseConfig } from '../../src/domain/config/config-file.ts';
import { readConfigFile } from '../../src/domain/index.ts';
import { coded } from '../support/errors.ts';
import { configFile } from './support.ts';

const CONFIG = { name: 'Zoë', pool: { threads: 8, hosts: ['a', 'b'] } };
const YAML = 'name: Zoë\npool:\n  threads: 8 # per host\n  hosts: [a, b]\n';
const TABBED = JSON.stringify(CONFIG, null, '\t');

test.each([
  ['c.yaml', YAML],
  ['C.YML', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`],
  ['c.yaml', YAML.replaceAll('\n', '\r')],
  ['c', `# The fleet\n---\n${YAML.replaceAll('\n', '  \n\n')}---\n`],
  ['c.yaml', 'name: Zoë\npool:\n  <<: {threads: 1, hosts: [a, b]}\n  threads: 8'],
  ['c.json', TABBED],
  ['c.txt', `\uFEFF\r\n${TABBED.replaceAll('\n', '\r\n')}\r\n`],
  ['c.json', '{"name":"Zo\\u00eb","pool":{"threads":8.0,"hosts":["a","b",],},}'],
])('%s as people save it: %j', (name, text) => {
  expect(readConfigFile(configFile(text, name))).toEqual(CONFIG);
});

test('keys stay as they were typed, and anchors work', () => {
  expect(readConfigFile(configFile('1.10: &x [1]\n007: *x\nno: null', 'c.yaml'))).toEqual({
    '1.10': [1],
    '007': [1],
    no: null,
  });
});

test.each([
  ['c.json', '{\n"a": 1\n"b": 2\n}', /c.json, line 3: This is not valid JSON: Expected ','/],
  ['c', '{\n"a": tru\n}', /line 2: This is not valid JSON/],
  ['c.json', '{\n"a": 1,\n// why\n"b": 2}', /line 3: .*has a comment/],
  ['c.json', '```json\n{}\n```', /line 1: .*code fence/],
  ['c.yaml', 'a:\u00a01\nb: 2', /line 1: .*no-break space/],
  ['c.yaml', 'a:\n\u00a0\u00a0b: 2', /line 2: .*no-break space/],
  ['c.yaml', 'a: 1\nb:2\nc: 3', /line 2: .*space must follow/],
  ['c.json', '{\n"a": 1,\n"b"\n}', /line 3: The key "b" has no value/],
  ['c.json', '{\n"a": {\n"b": 1}', /line 3/],
  ['c.json', '{"a": 1,\n"a": 2}', /line 2: The key "a" comes twice/],
  ['c.json', '{\n"id": 12345678901234567890}', /line 2: As a number/],
  ['c.json', '\n[1]', /must be an object/],
  ['c.yaml', 'a:\n\tb: 1', /line 2: .*Tabs/],
  ['c.yaml', 'a: 1\nmode: 0644', /line 2: As a number, 0644/],
  ['c.yaml', 'a: 1\nb:\n  - .inf', /line 3: "b.0" is Infinity/],
  ['c.yaml', 'a: 1\nb: !secret x', /line 2/],
  ['c.yaml', 'a: 1\nb: *missing', /line 2: .*missing/],
  ['c.yaml', 'a: 1\nb: {{ name }}', /line 2/],
  ['c.yaml', 'a: 1\n---\nb: 2', /line 2: A second document/],
  ['c.yaml', 'a: 1\napp:\n  $content: shop.tar', /line 3: "app.\$content" takes a SHA-256 hash/],
  ['c.yaml', '# nothing yet\n', /no configuration here/],
  ['c.yaml', Buffer.from('a: 1\nb: Zoë', 'latin1'), /line 2: This is not UTF-8/],
  ['c.yaml', Buffer.from('a: 1', 'utf16le'), /not UTF-8/],
])('%s is refused: %j', (name, text, message) => {
  const refusal = expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) });
  expect(() => parseConfig(Buffer.from(text), name)).toThrow(refusal);
});

test('a file that is missing, too large, or that aliases blow up is refused', () => {
  expect(() => readConfigFile(`${configFile('')}.absent`)).toThrow(/cannot be read/);
  expect(() => readConfigFile(configFile(' '.repeat(4_000_001)))).toThrow(/larger than/);
  const doubling = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n');
  expect(() => readConfigFile(configFile(`a0: &a0 x\n${doubling}`, 'c.yaml'))).toThrow(/line \d+: .*alias/);
  expect(() => readConfigFile(configFile(`{"a": ${'['.repeat(20_000)}${']'.repeat(20_000)}}`))).toThrow(/line 1/);
});

test('a file past its limit is refused unread', () => {
  const path = configFile(`${' '.repeat(4_000_000)}{}`);
  expect(() => readConfigFile(path)).toThrow(coded('TOO_LARGE', path, '4000000'));
});
