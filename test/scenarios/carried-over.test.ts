// Schedules in which a lease or a discount of one founding is taken to say something of another.
import { expect, test } from 'vitest';
import { PrimaryHistory } from '../../protocols/primary/history.ts';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';

const KUBERNETES = { ...LAN, quorum: 'kubernetes' } as const;

/** Lets packets pass only within the sides that the result was last given. `'a>b'` opens one direction. */
function wire({ sim }: Stage, ...initial: string[]) {
  let sides = initial;
  const joins = (side, from, to) =>
    side.includes('>') ? side === `${from}>${to}` : side.includes(from) && side.includes(to);
  sim.intercept(({ from, to }) => sides.some((side) => joins(side, from, to)));
  return (...next: string[]) => {
    sides = next;
  };
}

/** Strikes in the middle of the first step with these fields. */
async function atStep({ sim, probe }: Stage, fields: object, strike: () => void) {
  let struck = false;
  probe.onStep = (step) => {
    if (struck || Object.entries(fields).some(([key, value]) => step[key] !== value)) return;
    struck = true;
    strike();
  };
  await sim.until(() => struck);
}

/** Of two primary views, the higher id leads a merge. */
async function raiseViewId({ sim, probe }: Stage, coordinator, id: number) {
  while (coordinator.view.id < id) {
    probe.reconsider(coordinator.self.name);
    await sim.advance(10);
  }
}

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

  // m records a view of x's founding, and learns only from x's farewell that it was installed.
  connect('zw', 'xm');
  await atStep(stage, { step: 'install', member: 'x', size: 2 }, () => connect('zw'));
  await sim.advance(1.5 * TIMEOUT_MS);
  sim.arbiter.reachedBy = (name) => 'my'.includes(name);
  connect('zw', 'xm');
  stage.leaveNow(x);
  await atStep(stage, { step: 'prepare', member: 'm' }, () => stage.leaveNow(m));
  await sim.advance(TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'z']);
});

test('a member that goes down to a lower stamp keeps no discount whose history it has dropped', () => {
  const record = (id, members, stamp, builtOn = []) => ({
    id,
    members: [...members].map((name) => ({ id: name, address: name })),
    builtOn,
    configuration: { founding: { id: `${stamp}`, stamp }, minimum: 1, backingMs: 0, carryMs: 0 },
  });
  const history = new PrimaryHistory({ self: { id: 'm' }, host: {} } as never);
  history.install(record(1, 'm', 2));
  const merge = record(10, 'zswvm', 1, [9]);
  history.attempt(merge, []);
  history.discount('z', { last: record(11, 'zwv', 1, [10]), attempts: [], discounted: [] });
  history.install(merge);
  expect(history.wouldStayPrimary(new Set('sm'), 2)).toBe(false);
});

test('a member that has gone down to a lower stamp helps no stale view of the founding that it forgot', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'tsg');
  const t = stage.start('t');
  // So the earlier founding keeps the higher stamp.
  sim.skew(t, 3_600_000);
  await stage.untilPrimary(t);
  const s = stage.start('s');
  await stage.untilPrimary(t, s);
  const g = stage.start('g');
  await stage.untilPrimary(t, s, g);
  connect('tg');
  await stage.untilPrimary(t, g);
  await sim.run(stage.increment(t));
  sim.arbiter.reachedBy = (name) => name === 'a';
  await sim.advance(10 * TIMEOUT_MS);
  sim.deleteLeases();
  const [a] = await stage.cluster('a');

  // g alone could tell s of the view with the write.
  connect('ag');
  await stage.untilPrimary(a, g);
  connect('sg');
  await sim.advance(5 * TIMEOUT_MS);
  connect('tsg');
  await sim.advance(5 * TIMEOUT_MS);
  connect('tsga');
  sim.arbiter.reachedBy = () => true;
  await stage.untilPrimary(t, s, g, a);
  expect(stage.unsafe()).toEqual([]);
});
