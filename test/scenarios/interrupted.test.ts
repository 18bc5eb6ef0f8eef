// Schedules under `quorum: 2` in which a founding is down to one member, and another comes and goes before it has two again.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { wire } from './rival-steps.ts';

/** Three processes run at most. In the end a leads with z, and x is left over from the founding in between. */
async function interrupt() {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const connect = wire(stage, 'abzw', 'xy');
  const survivors = [];
  for (const names of ['ab', 'xy']) {
    const [survivor, leaver] = await stage.cluster(names);
    survivors.push(survivor);
    await stage.contend(survivor);
    await stage.sim.run(leaver.close());
    await stage.sim.advance(2 * TIMEOUT_MS);
  }
  const [a, x] = survivors;
  const z = stage.start('z');
  await stage.untilPrimary(a, z);
  return { stage, connect, a, x, z };
}

test('the one that is left over does not lead with a fourth process that a split takes from the leader', async () => {
  const { stage, connect, a, z } = await interrupt();
  await stage.untilPrimary(a, z, stage.start('w'));
  await stage.sim.advance(2 * TIMEOUT_MS);
  connect('az', 'wx');
  await stage.sim.advance(6 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'a']);
});

test('its state does not replace the one that was written later', async () => {
  const { stage, connect, a, x, z } = await interrupt();
  const { sim } = stage;
  await sim.run(stage.increment(a));
  await sim.run(z.close());
  await sim.advance(2 * TIMEOUT_MS);
  connect('ax');
  await stage.untilPrimary(a, x);
  expect([stage.unsafe(), await sim.run(stage.read(a))]).toEqual([[], 1]);
});
