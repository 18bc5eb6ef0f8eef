// Schedules under `quorum: n` in which fewer than n lead, so that n others could found although 2n never run.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { wire } from './rival-steps.ts';

/** Leaves a alone under `quorum: 2`. */
async function force(stage: Stage) {
  const [a, ...lost] = await stage.cluster('abc');
  for (const member of lost) stage.crash(member, { silent: true });
  await stage.sim.advance(3 * TIMEOUT_MS);
  await stage.sim.run(a.admin.forcePrimary());
  return [a];
}

/** Leaves a and b under `quorum: 3`. */
async function raise(stage: Stage) {
  const old = await stage.cluster('xy');
  const raised = [];
  for (const name of 'ab') {
    raised.push(stage.start(name, { quorum: 3 }));
    await stage.untilPrimary(...old, ...raised);
  }
  for (const member of old) await stage.sim.run(member.close());
  return raised;
}

test.each([
  ['a forced view', force, 'a', 'de'],
  ['a raise of n', raise, 'ab', 'cde'],
])('after %s, fewer than n lead only until n are primary together', async (_, begin, few, others) => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const connect = wire(stage, 'abcdexy');
  const leading = await begin(stage);
  await stage.untilPrimary(...leading);
  await stage.contend(leading[0]);
  expect(stage.holder).toBe('a');

  const [joiner, ...outsiders] = others;
  const start = (name) => stage.start(name, { quorum: others.length });
  await stage.untilPrimary(...leading, start(joiner));
  connect(few, others);
  const founders = outsiders.map(start);
  await stage.sim.advance(3 * TIMEOUT_MS);
  await stage.contend(...founders);
  await stage.sim.advance(TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], outsiders[0]]);
});
