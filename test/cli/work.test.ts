import { expect, test } from 'vitest';
import { coterie } from '../support/command.ts';
import { clusterFor } from './support.ts';

test('locks, maps, shards and a drain, as an operator sees them', async () => {
  const cluster = clusterFor(coterie);
  const shared = [
    ['shards', 'tenants', 8],
    ['lock', 'report'],
    ['semaphore', 'exports', 3],
  ];
  await cluster.join('a', { services: [['singleton', 'mailer'], ['map', 'cache'], ...shared] });
  await cluster.join('b', { services: shared });
  await expect
    .poll(async () => (await cluster.run('locks')).stdout)
    .toMatch(/report +lock +1 of 1 +a +b\nexports +semaphore +2 of 3 +a, b +-/);

  expect((await cluster.run('maps')).stdout).toMatch(/^cache +1$/m);

  const drained = await cluster.run('drain', 'a');
  expect(drained).toMatchObject({ code: 0, stdout: expect.stringContaining('a is drained') });
  expect(drained.stderr).toContain('No member is left to run: singleton mailer');
  await expect
    .poll(async () => (await cluster.run('status')).stdout)
    .toMatch(/tenants +8 of 8 +a \(drained\), b \(8\)/);
  const { stdout, code: verdict } = await cluster.run('status');
  expect([verdict, (await cluster.run('status', '--member', 'b')).code]).toEqual([1, 0]);
  expect(stdout).toMatch(/\na .* drained\n/);
  expect(stdout).toContain('PROBLEM  The singleton mailer runs nowhere: every provider is drained');

  const [status, doctor] = [await cluster.json('status'), await cluster.run('doctor', '--json')];
  expect(status.findings).toMatchObject([{ check: 'runs-nowhere' }, { check: 'drained' }]);
  expect([doctor.code, doctor.json.findings.slice(-2)]).toEqual([1, status.findings]);

  expect(await cluster.json('drain', 'a', '--undo')).toEqual({ member: 'a', drained: false, stranded: [] });
  const { code, stderr } = await cluster.run('drain', 'z');
  expect([code, stderr]).toEqual([4, expect.stringContaining('has a member z')]);
});
