import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { open, replayed, temporaryFolder } from './support.ts';

const writer = [process.execPath, fileURLToPath(new URL('writer.js', import.meta.url))];
const canUnshare = spawnSync('unshare', ['-rmnpf', 'mount', '-t', 'tmpfs', 'tmpfs', '/mnt']).status === 0;

function start(command, ...parameters) {
  const child = spawn(command, parameters, { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = [];
  const reader = createInterface(child.stdout).on('line', (line) => lines.push(line));
  const ended = once(child, 'close');
  const kill = () => {
    child.kill('SIGKILL');
    return ended;
  };
  onTestFinished(kill);
  return { child, lines, ended, kill, firstLine: once(reader, 'line').then(([line]) => line) };
}

async function expectRecords(folder, lines) {
  const journal = await open(folder);
  const numbers = replayed(journal).map(Number);
  await journal.close();
  const acknowledged = Number(lines.findLast(Number));
  expect(numbers).toEqual([...numbers.keys()]);
  expect(numbers.length).toBeGreaterThanOrEqual(acknowledged);
}

test('the lock lasts through a pause, however often it is tried, and dies with its process', async () => {
  const folder = temporaryFolder();
  const holder = start(...writer, folder);
  expect(await holder.firstLine).toBe('open');
  holder.child.kill('SIGSTOP');
  // Enough to fill the socket's backlog.
  for (let attempt = 0; attempt < 200; attempt++) await expect(open(folder)).rejects.toThrow('in use');
  await holder.kill();
  await (await open(folder)).close();
  expect(readdirSync(join(folder, 'lock'))).toEqual([]);
});

test('one of several processes takes over from a dead one', async () => {
  const folder = temporaryFolder();
  for (let round = 0; round < 3; round++) {
    const starters = Array.from({ length: 4 }, () => start(...writer, folder));
    const answers = await Promise.all(starters.map(({ firstLine }) => firstLine));
    expect(answers.sort()).toEqual([...Array(3).fill(expect.stringContaining('in use')), 'open']);
    await Promise.all(starters.map(({ kill }) => kill()));
  }
});

test.runIf(canUnshare)('the lock holds across network and pid namespaces', async () => {
  const folder = temporaryFolder();
  const contained = () => start('unshare', '-rnpf', '--kill-child', ...writer, folder);
  expect(await contained().firstLine).toBe('open');
  expect(await contained().firstLine).toContain('in use');
  await expect(open(folder)).rejects.toThrow('in use');
});

test('a kill in mid-write loses nothing acknowledged', async () => {
  const folder = temporaryFolder();
  for (let round = 0; round < 8; round++) {
    const { lines, kill } = start(...writer, folder, 'churn');
    await expect.poll(() => lines.length).toBeGreaterThan(3 + round);
    await kill();
    await expectRecords(folder, lines);
  }
});

test.runIf(canUnshare).each(['append', 'churn'])('a full disk stops the writer and loses nothing: %s', async (mode) => {
  const [disk, copy] = [temporaryFolder(), temporaryFolder()];
  const script = 'mount -t tmpfs -o size=200k tmpfs "$1" && "$3" "$4" "$1/data" "$5"; cp "$1"/data/journal* "$2"';
  const { lines, ended } = start('unshare', '-rm', 'sh', '-c', script, 'sh', disk, copy, ...writer, mode);
  await ended;
  expect(lines.at(-1)).toMatch(/^DISK: .* is on a full disk/);
  await expectRecords(copy, lines);
});

test('a write that is cut short by a size limit is not acknowledged', async () => {
  const folder = temporaryFolder();
  const { lines, ended } = start('sh', '-c', 'ulimit -f 99 && exec "$@"', 'sh', ...writer, folder, 'append');
  await ended;
  expect(lines.at(-1)).toMatch(/^DISK: .*EFBIG/);
  await expectRecords(folder, lines);
});
