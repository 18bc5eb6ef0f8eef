import { join } from 'node:path';
import { expect, test } from 'vitest';
import { realCluster } from '../real/support.ts';
import { temporaryFolder } from '../support/processes.ts';

const VOTERS = ['a', 'b', 'c'];
const ROUNDS = 8;

test('voters that are all killed in mid-write, again and again, lose nothing that was acknowledged', async () => {
  const folder = temporaryFolder();
  const { start } = realCluster({ voters: VOTERS, failureTimeoutMs: 1000 });
  const acknowledged = [];
  for (let round = 0; round <= ROUNDS; round++) {
    // Now and then one stays down, so that the next round begins with disks that differ.
    const names = round % 4 === 2 ? VOTERS.toSpliced(round % 3, 1) : VOTERS;
    const members = await Promise.all(names.map((name) => start(name, { dataDir: join(folder, name) })));
    const written = () => members.flatMap((member) => member.all('written'));

    expect(await members[0].ask('count')).toBeGreaterThanOrEqual(Math.max(0, ...acknowledged));
    const keys = new Set(await members[1].ask('keys'));
    expect(acknowledged.filter((count) => !keys.has(`${count}`))).toEqual([]);
    if (round === ROUNDS) break;

    await Promise.all(members.map((member) => member.ask('keepWriting')));
    await expect.poll(() => written().length).toBeGreaterThan(20);
    await Promise.all(members.map((member) => member.kill()));
    acknowledged.push(...written());
  }
  expect(new Set(acknowledged).size).toBe(acknowledged.length);
}, 300_000);
