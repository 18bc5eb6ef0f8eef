import { expect, test } from 'vitest';
import { parseConfigFile } from '../../src/domain/config/config-file.ts';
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

test('what loses nothing is taken', () => {
  const yaml = "a: 'C:\\apps'\nb: \"C:\\\\apps\"\nc: '1.10'\nd: # none\ne: #note\n  f: True\ng: !!str 1.0";
  const expected = { a: 'C:\\apps', b: 'C:\\apps', c: '1.10', d: null, e: { f: true }, g: '1.0' };
  expect(readConfigFile(configFile(yaml, 'c.yaml'))).toEqual(expected);
  expect(readConfigFile(configFile('{"a": [1.10, 15e-1, 1E3, 0.0]}'))).toEqual({ a: [1.1, 1.5, 1000, 0] });
});

test('keys stay as they were typed, and anchors work', () => {
  expect(readConfigFile(configFile('1.10: &x [1]\n007: *x\nno: null', 'c.yaml'))).toEqual({
    '1.10': [1],
    '007': [1],
    no: null,
  });
});

test.each([
  ['c.json', '{\n"a": 1\n"b": 2\n}', /c.json, line 3: This is not valid JSON: A comma is missing/],
  ['c', '{\n"a": tru\n}', /line 2: This is not valid JSON/],
  ['c.json', '{\n"a": 1,\n// why\n"b": 2}', /line 3: .*has a comment/],
  ['c.json', '```json\n{}\n```', /line 1: .*code fence/],
  ['c.yaml', 'a:\u00a01\nb: 2', /line 1: .*no-break space/],
  ['c.yaml', 'a:\n\u00a0\u00a0b: 2', /line 2: .*no-break space/],
  ['c.yaml', 'a: 1\nb:2\nc: 3', /line 2: .*space must follow/],
  ['c.json', '{\n"a": 1,\n"b"\n}', /line 4: .*colon is missing/],
  ['c.json', '{\n"a": {\n"b": 1}', /line 3/],
  ['c.json', '{"a": 1,\n"a": 2}', /line 2: The key "a" comes twice/],
  ['c.json', '{\n"id": 12345678901234567890}', /line 2: As a number/],
  ['c.json', '{\n"dir": "C:\\apps\\erp"}', /c.json, line 2: This is not valid JSON: A backslash/],
  ['c', '{\n"dir": "C:\\users"}', /line 2: This is not valid JSON: A backslash/],
  ['c.json', '{\n"a": "two\nlines"}', /line 2: .*closing quote/],
  ['c.json', "{\n'a': 1}", /line 2: .*double quotes/],
  ['c.json', '{\n“a”: 1}', /line 2: .*curly quotes/],
  ['c.json', '{"a": [\n,]}', /line 2: This is not valid JSON/],
  ['c.json', '{"a": 1,\n,}', /line 2: This is not valid JSON/],
  ['c.json', 'a: 1', /line 1: This is not valid JSON/],
  ['c', '{ // why\n"a": 1}', /line 1: .*has a comment/],
  ['c.json', '{\n"a": 0644}', /line 2: .*leading zero/],
  ['c.json', '{\n"id": 9007199254740993}', /line 2: As a number, 9007199254740993 would become 9007199254740992/],
  ['c.json', '{\n"a": 0.1234567890123456789012}', /line 2: As a number/],
  ['c.json', '{\n"a": 1e-400}', /line 2: As a number/],
  ['c.json', '{"a": [1,\n1e400]}', /line 2: "a.1" is Infinity/],
  ['c.json', '{"revision": 1, "config": {\n"a": -0}}', /line 2: "a" is -0/],
  ['c.yaml', 'a: 1\nversion: 1.10', /line 2: As a number, 1.10 would become 1.1. Put it in quotes/],
  ['c.yaml', 'a: 1\nphone: +491701234', /line 2: .*would become 491701234. Put it in quotes/],
  ['c.yaml', 'a: 1\ncommit: [1234e5]', /line 2: .*would become 123400000. Put it in quotes/],
  ['c.yaml', 'a: 1\nb: 0x1F', /line 2: .*would become 31/],
  ['c.yaml', 'a: 1\ndir: "C:\\apps\\erp"', /line 2: In double quotes, \\a would become/],
  ['c.yaml', 'a: 1\ncolour: #fff\nb: 1', /line 2: YAML reads #fff as no value/],
  ['c.yaml', 'a: 1\npassword: &x1', /line 2: YAML reads &x1 as no value/],
  ['c.yaml', 'a: 1\n// note: this', /line 2: .*has a comment/],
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
  expect(() => parseConfigFile(Buffer.from(text), name)).toThrow(refusal);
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
