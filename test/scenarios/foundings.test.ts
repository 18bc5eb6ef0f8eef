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
