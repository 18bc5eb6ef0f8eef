import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Channel, Counter, ReplicatedMap } from '../../src/index.ts';
import { recordingLogger } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { temporaryFolder } from '../support/processes.ts';

const VOTERS = ['a', 'b', 'c'];

/** Voters in this process, on a copy of the committed folders. */
function fromFixture() {
  const folder = temporaryFolder();
  cpSync(join(import.meta.dirname, 'fixtures/voters-0.1'), folder, { recursive: true });
  vi.stubEnv('COTERIE_HOME', temporaryFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  return (name: string, dataDir = name) => {
    const channel = new Channel({ name, voters: VOTERS, dataDir: join(folder, dataDir), logger: recordingLogger() });
    onTestFinished(() => channel.close());
    return channel;
  };
}

// write-fixture.js made the folders. Once their release is out, they must never be written again.
test('data folders of release 0.1 still open', async () => {
  const voter = fromFixture();
  const [c, a] = [voter('c'), voter('a')];
  await Promise.all([c, a].map((channel) => channel.connect('fixture')));
  await c.ready();

  const wait = { timeoutMs: Infinity };
  expect(await new Counter(c, 'jobs').increment(wait)).toBe(43);
  expect(await new Counter(c, 'debt').get(wait)).toBe(-7);
  expect(await new ReplicatedMap(c, 'settings').entries(wait)).toEqual([
    ['bytes', Buffer.from([1, 2, 3])],
    ['db/pool', { size: 8, hosts: new Set(['one', 'two']), since: new Date(1e12), limit: 2n ** 60n }],
    ['greeting', 'žluťoučký 🐎'],
  ]);
  expect(await c.registry.get('owned', wait)).toBeUndefined();
});

test('a data folder serves one process, one name and one cluster', async () => {
  const voter = fromFixture();
  await expect(voter('a', 'b').connect('fixture')).rejects.toEqual(coded('DISK', '"b"'));
  await expect(voter('b').connect('other')).rejects.toEqual(coded('DISK', '"fixture"'));
  await voter('b').connect('fixture');
  await expect(voter('b').connect('fixture')).rejects.toEqual(coded('DISK', 'in use'));
});
