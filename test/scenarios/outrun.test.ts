// Schedules in which a ballot goes on after some of its members have answered a later one.
import { expect, test } from 'vitest';
import { DATABASE, SEEDS, Stage, TIMEOUT_MS } from '../support/stage.ts';
import { atStep, wire } from './rival-steps.ts';

test.each([
  ['a database', DATABASE],
  ['seeds', SEEDS],
])("with %s, a report from before a leaver's attempt is no proof that it failed", async (_, options) => {
  const stage = new Stage(options);
  const { sim, probe } = stage;
  const connect = wire(stage, 'pxklm');
  const [p, x, k, l, m] = await stage.cluster('pxklm');
  await stage.contend(p, k);

  // All but x report to p. While those two sleep, the others go on, and l leaves before it installs their view.
  connect('pklm');
  probe.reconsider('p');
  await sim.advance(10);
  connect('klm', 'l>x');
  sim.partition([p], [l]);
  for (const sleeper of [p, x]) sim.pause(sleeper, 2 * TIMEOUT_MS);
  await atStep(stage, { step: 'install', member: 'k' }, () => stage.leaveNow(l));
  await stage.untilPrimary(k, m);

  // x reads l's farewell, and then p's call for a report.
  await sim.until(() => !sim.isPaused(x));
  await sim.advance(10);
  connect('px', 'km');
  await sim.advance(5 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'k']);
});
