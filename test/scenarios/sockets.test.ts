// What goes wrong between processes and the kernel, which the simulator cannot show.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { leaderAmong, PATIENT_MS, realCluster } from '../real/support.ts';
import { ownCluster, startNode } from '../support/processes.ts';

test('four node:cluster workers each open a channel: four members, and each gets every multicast', async () => {
  const env = { ...ownCluster(), COTERIE_FAILURE_TIMEOUT_MS: `${PATIENT_MS / 20}` };
  const { lines, exited } = startNode([join(import.meta.dirname, 'workers.js')], env);
  expect(await exited).toBe(0);
  expect(lines.sort()).toEqual([1, 2, 3, 4].map((id) => `${id} heard 1234`));
});

test('everything is killed, and what it left on disk remains: one new process is ready', async () => {
  const { start, env } = realCluster();
  const files = () => readdirSync(join(env.COTERIE_HOME, 'members'));
  const old = [await start('a'), await start('b')];
  await leaderAmong(...old);
  for (const { child } of old) child.kill('SIGSTOP');
  await Promise.all(old.map((member) => member.kill()));
  expect(files()).toHaveLength(2);

  const c = await start('c');
  await leaderAmong(c);
  expect(files()).toHaveLength(1);
  expect(c.all('token')[0]).toBeGreaterThan(old[0].all('token')[0]);
});
