import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bytes, open, replayed, synced, temporaryFolder, text } from './support.ts';

const refusal = (words) => ({ code: 'DISK', message: expect.stringContaining(words) });

async function usedFolder() {
  const folder = temporaryFolder();
  const journal = await open(folder);
  journal.append(bytes('first'));
  await journal.close();
  return { folder, id: journal.id, log: join(folder, 'journal') };
}

test('keeps its id, notes and records, in a private folder with a long path', async () => {
  const folder = join(temporaryFolder(), 'long '.repeat(40), 'données');
  const journal = await open(folder);
  const large = Buffer.alloc(4_000_000, 'large');
  const reused = bytes('tail');
  journal.note('époque', bytes('1'));
  journal.append(bytes('replaced'));
  journal.rewrite([large, bytes('')]);
  journal.append(reused);
  reused.fill(0);
  await synced(journal);
  await expect(open(folder)).rejects.toMatchObject(refusal('in use'));
  await journal.close();

  const next = await open(folder);
  const [first, ...rest] = next.replay();
  expect([next.id, text(next.recall('époque')), large.equals(first)]).toEqual([journal.id, '1', true]);
  expect(rest.map(text)).toEqual(['', 'tail']);
  expect([folder, join(folder, 'journal')].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
});

test('makes an existing folder private, unless all users share it', async () => {
  const folder = temporaryFolder();
  chmodSync(folder, 0o1777);
  await expect(open(folder)).rejects.toMatchObject(refusal('shared by all users'));
  chmodSync(folder, 0o755);
  await open(folder);
  expect(statSync(folder).mode & 0o777).toBe(0o700);
});

test.each([
  ['another cluster', { cluster: 'bank' }, (log) => log, 'belongs to "a" of cluster "shop"'],
  ['another name', { name: 'b' }, (log) => log, 'not to "b"'],
  ['a newer format', {}, (log) => log.fill(3, 11, 12), 'newer format 3'],
  ['an empty log', {}, (log) => log.subarray(0, 0), 'damaged at byte 0'],
  ['damage to the last write before a close', {}, (log) => log.fill(0, log.indexOf('first')), 'damaged'],
])('refuses %s, and changes nothing', async (_, options, spoil, words) => {
  const { folder, log } = await usedFolder();
  const before = spoil(readFileSync(log));
  writeFileSync(log, before);
  await expect(open(folder, options)).rejects.toMatchObject(refusal(words));
  expect(readFileSync(log).equals(before)).toBe(true);
  expect(readdirSync(join(folder, 'lock'))).toEqual([]);
});

test('refuses a file', async () => {
  await expect(open((await usedFolder()).log)).rejects.toMatchObject(refusal('cannot be used'));
});

test('a folder that lost its log gets a new id, and keeps its subfolders', async () => {
  const { folder, id, log } = await usedFolder();
  mkdirSync(join(folder, 'content'));
  cpSync(log, `${log}.new`);
  rmSync(log);
  const journal = await open(folder);
  expect(journal.id).not.toBe(id);
  expect(replayed(journal)).toEqual([]);
  expect(readdirSync(folder).sort()).toEqual(['content', 'journal', 'lock']);
});

test('exactly one of many starters gets the folder', async () => {
  const folder = temporaryFolder();
  for (let round = 0; round < 20; round++) {
    const outcomes = await Promise.allSettled(Array.from({ length: 6 }, () => open(folder)));
    expect(outcomes.flatMap(({ reason }) => reason ?? [])).toMatchObject(Array(5).fill(refusal('in use')));
    await outcomes.find(({ value }) => value).value.close();
  }
});

test('opens a folder of format 1', async () => {
  const folder = temporaryFolder();
  cpSync(new URL('fixtures/format-1', import.meta.url), folder, { recursive: true });
  const journal = await open(folder);
  expect([text(journal.recall('vote')), ...replayed(journal)]).toEqual(['b', 'snapshot', 'change']);
});
