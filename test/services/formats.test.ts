// write-fixture.js made the folder, with release 0.1.0.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Channel, ClusterStore, listSingletons, MessageProcessor } from '../../src/index.ts';
import { recordingLogger } from '../support/cluster.ts';
import { temporaryFolder } from '../support/processes.ts';

test('messages, dead letters, a failure and overrides in a data folder of 0.1.0 are all there', async () => {
  const dataDir = temporaryFolder();
  cpSync(join(import.meta.dirname, 'fixtures/services-0.1'), dataDir, { recursive: true });
  const logger = recordingLogger();
  const channel = new Channel({ name: 'a', voters: ['a'], dataDir, logger, failureTimeoutMs: 5000, thread: false });
  onTestFinished(() => channel.close());
  await channel.connect('fixture');
  expect(await listSingletons(channel)).toMatchObject([{ name: 'mailer', policy: { prefer: ['b', 'a'], quorum: 2 } }]);

  const handled = {};
  const processor = new MessageProcessor(channel, 'forwarder', {
    store: new ClusterStore(channel, 'orders'),
    handler: (payload, { id }) => Object.assign(handled, { [id]: payload }),
  });
  expect(await processor.status()).toMatchObject({
    active: false,
    tasks: 3,
    maxAttempts: 2,
    retryDelayMs: 7,
    failed: [{ id: 'm2', error: expect.stringContaining('no such customer') }],
  });
  await processor.retry('m2');
  await processor.redrive();
  await expect
    .poll(() => handled)
    .toEqual({ m1: 'dead', m2: { lines: new Map([['é', 2n ** 60n]]), at: new Date(1e12) }, m3: Buffer.from([0, 255]) });
});
