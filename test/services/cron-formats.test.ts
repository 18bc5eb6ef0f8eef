import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Channel, Cron } from '../../src/index.ts';
import { temporaryFolder } from '../support/processes.ts';

test('a job goes on from the ledger in a data folder of 0.1.0, whose last tick was at 20:17:51', async () => {
  const dataDir = temporaryFolder();
  cpSync(join(import.meta.dirname, 'fixtures/cron-0.1'), dataDir, { recursive: true });
  vi.stubEnv('COTERIE_HOME', temporaryFolder());
  vi.useFakeTimers({ toFake: ['Date'], now: new Date('2026-12-31T20:17:53.500Z') });
  const channel = new Channel({ name: 'a', voters: ['a'], dataDir, failureTimeoutMs: 5000 });
  onTestFinished(async () => {
    await channel.close();
    vi.useRealTimers();
    vi.unstubAllEnvs();
  });
  const cron = new Cron(channel, 'report', '* * * * * *', () => {});
  await channel.connect('fixture');
  const ticks = async () => (await cron.history()).map(({ scheduledAt }) => scheduledAt.toISOString().slice(11, 19));
  await expect.poll(ticks).toEqual(['20:17:52', '20:17:53']);
});
