import { expect, test } from 'vitest';
import { coterie } from '../support/command.ts';
import { clusterFor } from './support.ts';

test('coterie cron lists, runs, aborts, pauses and removes a job', async () => {
  const cluster = clusterFor(coterie);
  await cluster.join('a');
  const provider = await cluster.join('b', { services: [['deaf cron', 'report', 'CRON_TZ=UTC 0 0 3 1 1 * 2999']] });
  const cron = (...words: string[]) => cluster.run('cron', 'report', ...words);
  const refused = (message: string) => ({ code: 1, stderr: expect.stringContaining(message) });

  expect(await cron('run')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/b +1 +failed .*no \\u001b\[2Jdisk/),
  });
  expect((await cluster.run('cron')).stdout).toMatch(/report +0 0 3 1 1 \* 2999 +failing +b +- +2999-01-01T03:00/);
  expect(await cron('abort')).toMatchObject(refused('no run under way'));
  expect(await cron('run', '--no-wait')).toMatchObject({ code: 0 });
  expect((await cron('abort', '--force')).stdout).toContain('aborted');
  expect(await cluster.json('cron', ' report ', 'Pause')).toMatchObject({ paused: true, lastFailure: { member: 'b' } });
  expect(await cluster.json('cron', 'report', 'run')).toMatchObject({ failing: false, run: { outcome: 'succeeded' } });
  expect(await cluster.json('cron', 'report', 'resume')).toMatchObject({ paused: false });
  expect(await cluster.run('cron', 'reprot', 'pause')).toMatchObject(refused('no cron job named reprot'));
  expect(await cron('remove')).toMatchObject(refused('still provided by b'));

  provider.child.kill('SIGKILL');
  await expect.poll(async () => (await cluster.run('cron')).stdout).toContain('gone');
  expect(await cron('remove')).toMatchObject({ code: 0, stdout: 'Removed report' });
  expect((await cluster.run('cron')).stdout).toBe('No cron jobs');
});
