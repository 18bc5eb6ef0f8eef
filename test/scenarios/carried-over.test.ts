// Schedules in which a lease or a discount of one founding, or of one view, is taken to say something of another.
import { expect, test } from 'vitest';
import { PrimaryHistory } from '../../protocols/primary/history.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { atStep, deleteLease, foundAhead, KUBERNETES, raiseViewId, record, wire } from './rival-steps.ts';

test('an exit that is seen in a displaced founding is not discounted in the running one', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'mx', 'zwv');
  const [m, x] = await stage.cluster('mx');
  sim.arbiter.reachedBy = (name) => 'zwv'.includes(name);
  const [z, w, v] = await stage.cluster('zwv');
  await raiseViewId(stage, z, 10);
  await stage.contend(z, w);

  // All but m record the merge. While z and m sleep, x helps the others go on without them.
  connect('mxzwv');
  await atStep(stage, { step: 'attempt', size: 5 }, () => connect('xzwv'));
  await sim.advance(TIMEOUT_MS / 3);
  connect('wvx');
  sim.partition([z], [x]);
  sim.pause(m, 3 * TIMEOUT_MS);
  sim.pause(z, 3.1 * TIMEOUT_MS);
  await stage.untilPrimary(w, v, x);
  stage.crash(x);
  await sim.until(() => !sim.isPaused(z));
  connect('wv', 'zm');
  await sim.until(() => z.view.members.length === 5);
  await sim.advance(5 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'w']);
});

test("a proposer's lease ends between its own report and a guest's", async () => {
  const stage = new Stage(KUBERNETES);
  const { sim, probe } = stage;
  const connect = wire(stage, 'pq');
  const [p, q] = await stage.cluster('pq');
  await raiseViewId(stage, p, 30);
  const others = [];
  sim.arbiter.reachedBy = (name) => 'pzhi'.includes(name);
  connect('pq', 'zhi', 'jk');
  for (const name of 'zhijk') {
    others.push(stage.start(name, name === 'z' ? { failureTimeoutMs: 3 * TIMEOUT_MS } : {}));
    await sim.advance(TIMEOUT_MS / 2);
  }
  const [z, h, i] = others;

  // q's exit starts a ballot in which p reports first. g makes no view of its own while it hears of a better one.
  connect('pqg', 'zhi', 'jk');
  const g = stage.start('g', { failureTimeoutMs: 5 * TIMEOUT_MS });
  await atStep(stage, { step: 'prepare', size: 3 }, () => connect('zhi', 'jk', 'z>g'));
  stage.crash(q);
  await atStep(stage, { step: 'report', member: 'p', size: 2 }, () => sim.pause(p, 20 * TIMEOUT_MS));
  await stage.untilPrimary(z, h, i);
  await stage.contend(z, h);

  // z is held up while both other sides ask to join. Only z, j and k install their merge.
  const release = probe.hold('h');
  probe.reconsider('z');
  connect('zhijk', 'zg');
  await sim.advance(2 * TIMEOUT_MS);
  release();
  expect(z.view.members).toHaveLength(3);
  await atStep(stage, { step: 'install', size: 6 }, () => connect('zjk', 'hi', 'h>g'));

  await sim.until(() => !sim.isPaused(p));
  connect('zjk', 'hi', 'pg');
  await sim.until(() => g.state === 'connected');
  expect(g.view.coordinator.name).toBe('p');
  stage.crash(p);
  connect('zjk', 'hig');
  await sim.until(() => h.view.members.length === 3);
  await sim.advance(5 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'z']);
});

test('the last member of one founding does not give up the lease of another', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'zwm');
  const x = stage.start('x', { failureTimeoutMs: 3 * TIMEOUT_MS });
  // So the earlier founding keeps the higher stamp.
  sim.skew(x, 3_600_000);
  await stage.untilPrimary(x);
  sim.arbiter.reachedBy = () => false;
  await sim.advance(10 * TIMEOUT_MS);
  sim.deleteLeases();
  sim.arbiter.reachedBy = (name) => name !== 'x';
  const [z, , m] = await stage.cluster('zwm');
  await stage.contend(z);
  void stage.contend(stage.start('y'));

  // m records a view of x's founding, and only x's farewell says that it was installed.
  connect('zw', 'xm');
  await atStep(stage, { step: 'install', member: 'x', size: 2 }, () => connect('zw'));
  await sim.advance(1.5 * TIMEOUT_MS);
  sim.arbiter.reachedBy = (name) => 'my'.includes(name);
  connect('zw', 'xm');
  stage.leaveNow(x);
  await sim.advance(5);
  stage.leaveNow(m);
  await sim.advance(TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'z']);
});

test('a leaver takes no discount of ours into another founding', () => {
  const history = new PrimaryHistory({ self: { id: 'm' }, host: {} } as never);
  history.install(record(1, 'mx', 1));
  history.discount('x');
  const merge = record(10, 'zlwmx', 2, [9]);
  history.attempt(merge, []);
  history.discount('l', { last: merge, attempts: [], discounted: [] });
  expect(history.snapshot()).toMatchObject({ last: { id: 1 }, discounted: ['x'] });
});

test('a member that goes down to a lower stamp keeps no discount whose history it has dropped', () => {
  const history = new PrimaryHistory({ self: { id: 'm' }, host: {} } as never);
  history.install(record(1, 'm', 2));
  const merge = record(10, 'zswvm', 1, [9]);
  history.attempt(merge, []);
  history.discount('z', { last: record(11, 'zwv', 1, [10]), attempts: [], discounted: [] });
  history.install(merge);
  expect(history.wouldStayPrimary(new Set('sm'), 2)).toBe(false);
});

test('an exit that is seen in the running founding is not discounted in a displaced one', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'mx', 'zwv');
  const [z, w, v] = await foundAhead(stage, 'zwv');
  await raiseViewId(stage, z, 10);
  await deleteLease(stage, 'mx');
  const [m, x] = await stage.cluster('mx');

  // All but m record the merge. While z and m sleep, x helps the others go on without them.
  connect('mxzwv');
  await atStep(stage, { step: 'attempt', size: 5 }, () => connect('xzwv'));
  await sim.advance(TIMEOUT_MS / 3);
  connect('wvx');
  sim.partition([z], [x]);
  sim.pause(m, 3 * TIMEOUT_MS);
  sim.pause(z, 3.1 * TIMEOUT_MS);
  await sim.until(() => x.view.members.length === 3);
  stage.crash(x);
  await sim.until(() => !sim.isPaused(z));
  connect('wv', 'zm');
  await sim.until(() => z.view.members.length === 5);
  sim.arbiter.reachedBy = () => false;
  await sim.advance(5 * TIMEOUT_MS);
  connect('wvzm');
  await sim.advance(5 * TIMEOUT_MS);
  sim.arbiter.reachedBy = () => true;
  expect(stage.unsafe()).toEqual([]);
  await stage.untilPrimary(z, w, v, m);
});

test("a leaver's attempt at a displaced founding is not carried into the running one", async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'twlm');
  const [, , l, m] = await foundAhead(stage, 'twlm');
  await deleteLease(stage, 'a');
  const [a] = await stage.cluster('a');
  const j = stage.start('j');
  await sim.until(() => j.state === 'connected');
  await raiseViewId(stage, j, 30);

  // m hears of a ballot with a high number only from l's farewell.
  connect('twlmj');
  await atStep(stage, { step: 'prepare', size: 5 }, () => connect('twlj', 'lm'));
  await atStep(stage, { step: 'record', member: 'l', size: 4 }, () => stage.leaveNow(l));
  await sim.advance(TIMEOUT_MS / 2);
  connect('am');
  await stage.untilPrimary(a, m);
  sim.arbiter.reachedBy = (name) => 'am'.includes(name);
  await sim.advance(TIMEOUT_MS);
  await sim.run(a.close());
  await sim.advance(TIMEOUT_MS);
  await stage.contend(m);
  expect([m.view.members.length, stage.holder]).toEqual([1, 'm']);
});

test('a member that installs a view late still backs the later one that a leaver told it of', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'pclywm');
  const members = [];
  for (const name of 'pclyw') {
    members.push(stage.start(name, name === 'c' ? { failureTimeoutMs: 5 * TIMEOUT_MS } : {}));
    await stage.untilPrimary(...members);
  }
  const [p, c, l, y, w] = members;

  // m records p's view, and hears nothing more of it. While it hears of a better one, it makes no view of its own.
  stage.start('m', { failureTimeoutMs: 7 * TIMEOUT_MS });
  await atStep(stage, { step: 'install', size: 6 }, () => connect('pclyw'));
  await sim.until(() => c.view.members.length === 6);
  connect('clyw');
  sim.pause(p, 11 * TIMEOUT_MS);
  await stage.untilPrimary(c, l, y, w);
  await stage.contend(c, y);

  // Only l backs c's lease, and only m gets l's farewell. Then p wakes, and m installs its view.
  connect('cl', 'yw', 'y>m');
  await sim.advance(4.5 * TIMEOUT_MS);
  connect('yw', 'lm');
  sim.partition([c], [l]);
  await atStep(stage, { step: 'report', member: 'l', size: 2 }, () => stage.leaveNow(l));
  await sim.advance(5);
  connect('ywpm');
  await sim.until(() => stage.holder === 'y');
  await sim.advance(5 * TIMEOUT_MS);
  expect(stage.unsafe()).toEqual([]);
});
