// Enough new processes for a founding start beside a cluster that cannot take them in yet. Nobody is cut off.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { SEEDS, Stage, TIMEOUT_MS } from '../support/stage.ts';

/** The seeds list the newcomers alone, who must all end in the old founding. */
async function expectToJoin(stage: Stage, elders, names: string) {
  const { sim } = stage;
  sim.dns = () => [...names].map((name) => sim.hostOf(name));
  const newcomers = [...names].map((name) => stage.start(name));
  const apart = [];
  for (const newcomer of newcomers) {
    newcomer.on('view', ({ primary, members }) => {
      if (primary && !members.some(({ id }) => id === elders[0].self.id)) apart.push(newcomer.self.name);
    });
    newcomer.once('view', () => void stage.contend(newcomer));
  }
  await stage.untilPrimary(...elders, ...newcomers);
  expect([stage.unsafe(), apart]).toEqual([[], []]);
}

test.each([
  ['quorum: 2', { ...LAN, quorum: 2 }],
  ['seeds', { ...SEEDS, multicast: true }],
])('with %s, newcomers do not found while a cluster replaces its silent coordinator', async (_, options) => {
  const stage = new Stage(options);
  const [a, ...rest] = await stage.cluster('abc');
  await stage.contend(...rest);
  stage.crash(a, { silent: true });
  await expectToJoin(stage, rest, 'de');
});

test('newcomers do not found while a failover meets a second fault', async () => {
  const stage = new Stage({ ...LAN, quorum: 3 });
  const [a, b, ...rest] = await stage.cluster('abcde');
  await stage.contend(...rest);
  stage.crash(a, { silent: true });
  rest[0].clock.after(0.95 * TIMEOUT_MS, () => stage.crash(b, { silent: true }));
  await expectToJoin(stage, rest, 'fgh');
});

test('newcomers do not found while a ballot waits out the leases of a coordinator that has left', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const a = stage.start('a', { failureTimeoutMs: 6 * TIMEOUT_MS });
  await stage.sim.until(() => a.state === 'connected');
  const rest = [stage.start('b'), stage.start('c')];
  await stage.untilPrimary(a, ...rest);
  await stage.contend(...rest);
  stage.leaveNow(a);
  await expectToJoin(stage, rest, 'de');
});
