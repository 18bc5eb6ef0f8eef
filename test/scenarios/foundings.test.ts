// Schedules in which one founding gives way to another, or fails to.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';

const KUBERNETES = { ...LAN, quorum: 'kubernetes' } as const;
/** Longer than a bidder waits for the arbiter's lease. */
const LAPSE_MS = 8 * TIMEOUT_MS;

function arbiterOnlyFor({ sim }: Stage, names: string) {
  sim.arbiter.reachedBy = (name) => names.includes(name);
}

test('the lease is deleted twice, and a bidder sees nothing of the renewals between', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a, b);
  stage.split([a], [b]);
  await sim.advance(2 * TIMEOUT_MS);
  for (const _ of 'twice') {
    arbiterOnlyFor(stage, 'b');
    sim.deleteLeases();
    await sim.advance(TIMEOUT_MS);
    arbiterOnlyFor(stage, 'a');
    await sim.advance(LAPSE_MS);
  }
  expect([stage.unsafe(), stage.holder, stage.recorder.terms.length]).toEqual([[], 'a', 1]);
});

test('a leaver sees the exit of one that has gone on without it, and does not give the lease up', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const [a, b] = await stage.cluster('ab');
  stage.tap.onFrame = ({ frame }) => frame.type !== 'goodbye';
  a.close();
  await stage.untilPrimary(b);
  const c = stage.start('c');
  await stage.untilPrimary(b, c);
  await stage.contend(c);
  const d = stage.start('d');
  sim.partition([d], [a, b, c]);
  stage.crash(b);
  await stage.contend(d);
  await sim.advance(LAPSE_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'c']);
});

test('a paused coordinator wakes, and takes in the founding that has replaced its own', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim } = stage;
  const [a, ...lost] = await stage.cluster('abc');
  // The higher view id leads a merge.
  while (a.view.id < 10) {
    const passer = stage.start('x');
    await stage.untilPrimary(a, ...lost, passer);
    await passer.close();
  }
  await stage.contend(a);
  sim.pause(a, 4 * TIMEOUT_MS);
  for (const member of lost) stage.crash(member, { silent: true });
  const [b, c] = [stage.start('b'), stage.start('c')];
  // So the earlier founding keeps the higher stamp.
  for (const member of [b, c]) sim.skew(member, -3_600_000);
  await stage.untilPrimary(b, c);
  await stage.contend(b);
  await stage.untilPrimary(a, b, c);
  await sim.advance(TIMEOUT_MS);
  // Tokens rise across a founding in memory only with good clocks.
  expect([a.view.coordinator.name, stage.unsafe().filter((line) => !line.startsWith('X2'))]).toEqual(['a', []]);
});
