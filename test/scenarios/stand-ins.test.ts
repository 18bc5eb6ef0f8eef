// Schedules with 2n processes or more, where all that rules out a second leader is that no outsider has settled.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { atStep, wire } from './rival-steps.ts';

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

test('nor once a leaver has told them of a primary view', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim } = stage;
  const connect = wire(stage, 'dabcg');
  const [d, a, b, c] = await stage.cluster('dabcg');
  connect('dab');
  await stage.untilPrimary(d, a, b);
  connect('abeh');
  await stage.untilPrimary(a, b);
  const e = stage.start('e');
  await stage.untilPrimary(a, b, e);
  const h = stage.start('h');
  await stage.untilPrimary(a, b, e, h);
  for (const member of [a, b]) await sim.run(member.close());
  await stage.untilPrimary(e, h);
  // Nobody hears of a view after that of d, a and b.
  connect('dabcg');
  await sim.advance(4 * TIMEOUT_MS);
  await stage.contend(d);

  const young = [stage.start('a'), stage.start('b')];
  await sim.until(() => d.view.members.length === 5);
  connect('dabcge');
  // With e the view is an heir, once d has copied the log. That attempt fails, and c leaves.
  await sim.until(() => d.view.members.length === 6);
  await atStep(stage, { step: 'attempt', member: 'd' }, () => connect('dabcg'));
  await sim.advance(10);
  connect('dabg', 'c>a', 'c>b');
  stage.probe.leave('c');
  await sim.advance(10);
  stage.crash(c);
  connect('dabcg', 'eh');
  stage.probe.suspect('d', e.self.id);
  await sim.advance(200);
  expect(d.view.members).toHaveLength(4);
  for (const member of young) stage.crash(member);
  await stage.untilPrimary(e, h);
  await stage.contend(e);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'e']);
});

test('a new process that a leaver has told of a primary view stands in, once it has settled', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const connect = wire(stage, 'abc');
  const [a, b, c] = await stage.cluster('abc');
  connect('ab', 'cx');
  await stage.untilPrimary(a, b);
  await stage.sim.until(() => c.view.members.length === 1);
  const x = stage.start('x');
  await stage.sim.until(() => c.view.members.length === 2);
  connect('abcx');
  await atStep(stage, { step: 'record', member: 'x', size: 4 }, () => stage.crash(a, { silent: true }));
  stage.leaveNow(c);
  await stage.untilPrimary(b, x);
  await stage.contend(b);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'b']);
});
