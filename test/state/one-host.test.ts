// Real processes with no options, and the commands that look after their state.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { stateFolder } from '../../src/node/home-state.ts';
import { coterie as command } from '../support/command.ts';
import { ownCluster, startNode, temporaryFolder } from '../support/processes.ts';
import { WRITTEN } from './services.js';
import { newFile } from './support.ts';

const fixture = (name: string) => join(import.meta.dirname, 'fixtures', name);

/** With these time-outs, a start that waited for any of them would outlast the test. */
function host(more = {}) {
  const env = { ...ownCluster(), COTERIE_FAILURE_TIMEOUT_MS: '3600000', COTERIE_ARBITER_LEASE_MS: '3600000', ...more };
  const start = async (...args: string[]) => {
    const script = startNode([join(import.meta.dirname, 'script.js'), ...args], env);
    await expect.poll(() => script.lines[0] ?? script.child.exitCode ?? undefined).toBeDefined();
    return { ...script, result: JSON.parse(script.lines[0] ?? JSON.stringify(script.errors)) };
  };
  return {
    folder: stateFolder(env.COTERIE_HOME, env.COTERIE_CLUSTER),
    start,
    async run(action: string) {
      const script = await start(action);
      await script.exited;
      return script.result;
    },
    coterie: (...args: string[]) => command.call([...args, '--timeout-ms', '60000'], env),
  };
}

const failed = (code: number, words: string) => ({ code, stdout: '', stderr: expect.stringContaining(words) });

test('a script gives 1, then 2, until its state is cleared', async () => {
  const { run, start, coterie, folder } = host();
  expect([await run('increment'), await run('increment')]).toEqual([1, 2]);
  expect((await coterie('state')).stdout).toContain(`Kept in   ${folder}\nEntries   1 `);
  const running = await start('increment', 'stay');
  expect(await coterie('state', 'clear', '--yes')).toEqual(failed(1, 'Nothing was cleared'));
  running.child.kill('SIGKILL');
  await running.exited;
  expect(await coterie('state', 'clear')).toEqual(failed(2, '--yes'));
  expect(await run('increment')).toBe(4);
  expect((await coterie('state', 'clear', '--yes')).code).toBe(0);
  expect(await run('increment')).toBe(1);
});

test('counters, maps, stores, overrides and ledgers outlive kill -9 of every process', async () => {
  const { run, start } = host();
  const members = [await start('increment', 'stay'), await start('write', 'stay')];
  for (const { child } of members) child.kill('SIGKILL');
  await Promise.all(members.map(({ exited }) => exited));
  expect([members[1].result, await run('read')]).toEqual(['done', WRITTEN]);
});

test('a backup of a running cluster is restored before the first start of another', async () => {
  const [old, next, file] = [host(), host(), newFile()];
  expect(await old.coterie('backup', file)).toEqual(failed(4, 'has no state'));
  await old.start('write', 'stay');
  expect((await old.coterie('backup', file)).code).toBe(0);
  expect(await old.coterie('backup', file)).toEqual(failed(2, '--force'));
  expect(await old.coterie('restore', file)).toEqual(failed(1, 'has state already'));
  expect(await next.coterie('restore', file)).toMatchObject({ code: 0, stdout: expect.stringContaining(next.folder) });
  expect(await next.run('read')).toEqual(WRITTEN);
});

// write-fixtures.js made these. Once their release is out, they must never be written again.
test('a home folder of format 1 opens', async () => {
  const { run, folder } = host();
  cpSync(fixture('home-format-1'), folder, { recursive: true });
  expect(await run('read')).toEqual(WRITTEN);
});

test('a data folder of format 2 opens', async () => {
  const COTERIE_DATA_DIR = temporaryFolder();
  cpSync(fixture('data-format-2'), COTERIE_DATA_DIR, { recursive: true });
  const voter = { COTERIE_NAME: 'a', COTERIE_VOTERS: 'a', COTERIE_CLUSTER: 'fixture', COTERIE_DATA_DIR };
  expect(await host({ ...voter, COTERIE_FAILURE_TIMEOUT_MS: '5000' }).run('read')).toEqual(WRITTEN);
});

test.each(['home-format-1', 'data-format-2'])('a backup can be taken from the folder %s', async (name) => {
  const [{ coterie, run }, file] = [host(), newFile()];
  expect((await coterie('backup', file, '--from', fixture(name))).code).toBe(0);
  await coterie('restore', file);
  expect(await run('increment')).toBe(43);
});

function newer(path: string) {
  const [line, ...rest] = readFileSync(path, 'latin1').split('\n');
  const json = line.slice(9).replace('"format":1', '"format":2');
  writeFileSync(path, [`${crc32(json).toString(16).padStart(8, '0')} ${json}`, ...rest].join('\n'), 'latin1');
}

test.each([
  ['is damaged', -2, (path) => writeFileSync(path, readFileSync(path).subarray(0, -9))],
  ['is damaged', -1, (path) => writeFileSync(path, '')],
  ['is missing', -2, rmSync],
  ['has the format 2', -1, newer],
])('if a state file %s (%i), the start fails and the state is left as it is', async (words, index, harm) => {
  const { run, folder } = host();
  cpSync(fixture('home-format-1'), folder, { recursive: true });
  const log = join(folder, 'log');
  const path = join(log, readdirSync(log).at(index));
  harm(path);
  const contents = () => readdirSync(log).map((name) => readFileSync(join(log, name), 'latin1'));
  const before = contents();
  expect(await run('increment')).toEqual({ code: 'DISK', message: expect.stringContaining(`${path} ${words}`) });
  expect(contents().slice(0, before.length)).toEqual(before);
});

test('where no state is kept, a command that sets an override says so', async () => {
  const { coterie, start } = host({ COTERIE_QUORUM: '1', COTERIE_FAILURE_TIMEOUT_MS: '2000' });
  await start('provide', 'stay');
  const commands = ['singleton report quorum 1', 'processor orders deactivate', 'cron report pause', 'cron report'];
  const runs = [];
  for (const command of commands) runs.push(await coterie(...command.split(' ')));
  const warned = runs.map(({ code, stderr }) => code === 0 && stderr.includes('keeps no state, so this is undone'));
  expect([warned, runs[3].code]).toEqual([[true, true, true, false], 0]);
});
