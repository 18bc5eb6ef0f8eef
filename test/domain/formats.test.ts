// Each fixtures/format-N has the data folders of a fixed master and a backup. Every later release must open them.
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { realDomain } from './real.ts';
import { configFile, hashOf } from './support.ts';

const CONFIG = { threads: 8, page: { $content: hashOf('Hello') } };

function fromFixture(voters: string[], format = 1) {
  const domain = realDomain(voters, { cluster: 'fixture', failureTimeoutMs: 5000 });
  cpSync(new URL(`fixtures/format-${format}`, import.meta.url), domain.folder, { recursive: true });
  return domain;
}

test('a master opens format 1, and remembers what was pushed', async () => {
  const master = fromFixture(['m']).start('m', { fixed: true, electFirst: configFile('threads: 1\n', 'first.yaml') });
  await master.ready();
  expect([master.revision, master.config]).toEqual([2, CONFIG]);
  expect(master.status().content).toMatchObject([{ hash: hashOf('Hello'), size: 5 }]);
  expect(master.history()).toMatchObject([{ revision: 2, atMs: null, cause: null }]);
  expect(await master.update(() => ({}))).toBe(3);
  expect([await master.rollback(2), master.config]).toEqual([4, CONFIG]);
});

test('a master opens format 2, with its history', async () => {
  const master = fromFixture(['m'], 2).start('m', { fixed: true });
  await master.ready();
  expect(master.history()).toMatchObject([
    { revision: 3, master: 'm', cause: 'rollback', restores: 1, atMs: expect.any(Number) },
    { revision: 2, cause: 'update', missingContent: [] },
    { revision: 1, cause: 'push' },
    { revision: 0 },
  ]);
  expect([master.config, master.configAt(2)]).toEqual([{ threads: 1 }, CONFIG]);
  expect(await text(master.readContent(hashOf('Hello')))).toBe('Hello');
});

test('a backup in format 1 is promoted, and what a crash left goes', async () => {
  const { start, folder } = fromFixture(['h']);
  const incoming = join(folder, 'h/domain/incoming');
  mkdirSync(incoming, { recursive: true });
  writeFileSync(join(incoming, '7'), 'half an upload');
  const master = start('h', { fixed: true, promote: true });
  await master.ready();
  expect([master.revision, master.config, await text(master.readContent(hashOf('Hello')))]).toEqual([
    2,
    CONFIG,
    'Hello',
  ]);
  expect(readdirSync(incoming)).toEqual([]);
  expect(statSync(join(folder, 'h/domain/copy.json')).mode & 0o077).toBe(0);
});

test.each([
  ['"format":1', '"format":2', /has format 2, and this release reads 1/],
  ['"threads":8', '"threads":9', /damaged copy.json/],
  ['}}}', '', /damaged copy.json/],
])('a copy with %s changed to %s fails the start, and is left as it is', async (from, to, message) => {
  const { start, folder } = fromFixture(['m']);
  const path = join(folder, 'h/domain/copy.json');
  const changed = readFileSync(path, 'utf8').replace(from, to);
  writeFileSync(path, changed);
  await expect(start('h', { cached: true }).ready()).rejects.toMatchObject({
    code: 'DISK',
    message: expect.stringMatching(message),
  });
  expect(readFileSync(path, 'utf8')).toBe(changed);
});
