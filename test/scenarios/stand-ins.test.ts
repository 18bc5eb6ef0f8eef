// Schedules with 2n processes or more, where all that rules out a second leader is that no outsider has settled.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { wire } from './rival-steps.ts';

/** The new processes are cut off with `stale` for half a time-out. Then all of them join the side that `leader` leads. */
async function startCutOff(stage: Stage, connect, names: string, stale, running) {
  const young = [...names].map((name) => stage.start(name));
  await stage.contend(...stale);
  await stage.sim.advance(TIMEOUT_MS / 2);
  expect(stage.unsafe()).toEqual([]);
  connect('abcdefxy');
  await stage.untilPrimary(...running, ...stale, ...young);
  expect([stage.unsafe(), stage.holder]).toEqual([[], running[0].self.name]);
}

test('young processes do not stand in for the missing, though n old ones have settled', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const connect = wire(stage, 'abcd');
  const [a, b, c, d] = await stage.cluster('abcd');
  await stage.contend(a);
  connect('ab', 'cdxy');
  await stage.untilPrimary(a, b);
  await stage.sim.advance(2 * TIMEOUT_MS);
  await startCutOff(stage, connect, 'xy', [c, d], [a, b]);
});

test('nor as successors of members whose view has gone on with others', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const connect = wire(stage, 'abcd');
  const [a, b, c, d] = await stage.cluster('abcd');
  connect('abef', 'cd');
  const [e, f] = [stage.start('e'), stage.start('f')];
  await stage.untilPrimary(a, b, e, f);
  await stage.sim.run(Promise.all([a.close(), b.close()]));
  await stage.untilPrimary(e, f);
  await stage.contend(e);
  connect('ef', 'abcd');
  await stage.sim.advance(2 * TIMEOUT_MS);
  await startCutOff(stage, connect, 'ab', [c, d], [e, f]);
});
