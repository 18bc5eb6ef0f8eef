import { join } from 'node:path';
import { expect, test } from 'vitest';
import { coterie } from '../support/command.ts';
import { temporaryFolder } from '../support/processes.ts';
import { clusterFor } from './support.ts';

const once = (script: string, ...args: string[]) => ['run', '--once', 'migrate', '--', 'sh', '-c', script, ...args];

test('alone, runs take turns, and each exits with the code of its program', async () => {
  const { env } = clusterFor(coterie);
  const first = coterie.start(once('echo $COTERIE_TOKEN; read line; exit 7'), env);
  await expect.poll(() => first.lines[0] ?? first.errors.join()).toMatch(/^\d+$/);
  const second = coterie.start(once('echo $COTERIE_TOKEN'), env);
  await expect.poll(() => second.errors.join()).toContain('stands by');
  expect(second.lines).toEqual([]);
  first.child.stdin.end('\n');
  expect(await Promise.all([first.exited, second.exited])).toEqual([7, 0]);
  expect(Number(second.lines[0])).toBeGreaterThan(Number(first.lines[0]));
});

test('beside a voter, it works with the name, port and data folder of that voter in its environment', async () => {
  const voter = { COTERIE_VOTERS: 'a', COTERIE_NAME: 'a', COTERIE_DATA_DIR: join(temporaryFolder(), 'a') };
  const cluster = clusterFor(coterie, voter);
  await cluster.join('a');
  const COTERIE_PORT = (await cluster.json('status')).members[0].address.split(':')[1];
  const run = await coterie.run(once('echo migrated'), { ...cluster.env, COTERIE_PORT });
  expect(run).toMatchObject({ code: 0, stdout: 'migrated' });
});
