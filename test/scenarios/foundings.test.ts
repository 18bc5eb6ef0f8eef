// Schedules in which one founding gives way to another, or fails to.
import { expect, test } from 'vitest';
import { CLUSTER, cluster, LAN, primary, simulate, together } from '../support/cluster.ts';
import { DATABASE, Stage, TIMEOUT_MS } from '../support/stage.ts';

const KUBERNETES = { ...LAN, quorum: 'kubernetes' } as const;
/** Longer than a bidder waits for the arbiter's lease. */
const LAPSE_MS = 8 * TIMEOUT_MS;

function arbiterOnlyFor({ sim }: Stage, names: string) {
  sim.arbiter.reachedBy = (name) => names.includes(name);
}

/** Resolves once an attempt at a primary view has reached the member. `strike` falls just before it records that. */
async function untilAttemptAt({ sim, tap }: Stage, name: string, strike: () => void) {
  let struck = false;
  tap.onMessage = ({ at, message }) => {
    if (struck || at !== name || message.type !== 'attempt' || !message.primary) return;
    struck = true;
    strike();
  };
  await sim.until(() => struck);
}

/** `member` records the founding that `founder` proposes. The founder never hears so, and ends in a view of its own. */
async function failFounding(stage: Stage, founder, member) {
  await untilAttemptAt(stage, member.self.name, () => {
    stage.sim.partition([founder], [member]);
    // It is then too late to found again without asking the arbiter.
    stage.sim.pause(founder, 3.5 * TIMEOUT_MS);
    arbiterOnlyFor(stage, '');
  });
  await stage.sim.until(() => [founder, member].every(({ view }) => view.members.length === 1));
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

test('a founding is tried again with another log, and the member that recorded the first try comes back', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const [a, b, c, d] = await stage.cluster('abcd');
  stage.split([a, b], [c, d]);
  await stage.untilPrimary(a, b);
  await stage.increment(a);
  arbiterOnlyFor(stage, 'cd');
  await stage.untilPrimary(c, d);
  stage.crash(c, { silent: true });
  arbiterOnlyFor(stage, 'ab');
  await failFounding(stage, a, b);

  stage.split([a, d], [b]);
  await sim.until(() => a.view.members.length === 2);
  arbiterOnlyFor(stage, 'a');
  await stage.untilPrimary(a, d);
  sim.heal();
  await sim.advance(2 * TIMEOUT_MS);
  expect([b.state, b.view.members.length, stage.broken()]).toEqual(['connected', 3, []]);
});

test('a voter that took a stale log for a failed founding is not the source when its own founding goes on', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const [a, b, stale] = await stage.cluster('abc');
  stage.split([a, b], [stale]);
  await stage.untilPrimary(a, b);
  await stage.increment(a);

  // d records the view [a,b,d] as a voter, and never hears that it was installed.
  const d = stage.start('d');
  sim.partition([d], [stale]);
  await untilAttemptAt(stage, 'd', () => sim.block([a, b], [d]));
  await sim.until(() => b.view.members.length === 3);
  stage.crash(a, { silent: true });
  stage.split([a, b], [stale, d]);
  arbiterOnlyFor(stage, 'c');
  await failFounding(stage, stale, d);

  stage.split([b], [stale, d]);
  await sim.until(() => stale.view.members.length === 2);
  sim.heal();
  await sim.advance(2 * TIMEOUT_MS);
  arbiterOnlyFor(stage, 'bcd');
  await sim.advance(LAPSE_MS);
  expect([b.state, await stage.read(stale), stage.broken()]).toEqual(['connected', 1, []]);
});

/** a and b commit a write. c, which lacks it, founds on their founding's log, and then nobody reaches the arbiter. */
async function staleChild() {
  const stage = new Stage(KUBERNETES);
  const [a, b, c] = await stage.cluster('abc');
  stage.split([a, b], [c]);
  await stage.untilPrimary(a, b);
  await stage.increment(a);
  arbiterOnlyFor(stage, 'c');
  await stage.untilPrimary(c);
  arbiterOnlyFor(stage, '');
  return { stage, sim: stage.sim, a, b, c };
}

/** a and b go on in their own founding. c is lost, and they found anew with the write. */
async function expectWriteKept({ stage, sim, a, b, c }) {
  await sim.advance(3 * TIMEOUT_MS);
  stage.crash(c, { silent: true });
  arbiterOnlyFor(stage, 'ab');
  await sim.advance(LAPSE_MS);
  expect([b.state, await stage.read(a), stage.broken()]).toEqual(['connected', 1, []]);
}

test("a voter records a later view of another founding, which fails: that log does not pass for its own founding's", async () => {
  const scene = await staleChild();
  const { stage, sim, a, b, c } = scene;
  stage.probe.onStep = ({ step, member }) => step === 'attempt' && member === 'c' && sim.partition([b], [c]);
  sim.heal();
  await untilAttemptAt(stage, 'a', () => sim.partition([a], [c]));
  await expectWriteKept(scene);
});

test("a proposer copies another founding's log, and goes back: the copy does not pass for its own founding's", async () => {
  const scene = await staleChild();
  const { stage, sim, a, b, c } = scene;
  stage.split([a], [b], [c]);
  await sim.until(() => [a, b].every(({ view }) => view.members.length === 1));
  stage.split([a, c], [b]);
  let copied = false;
  stage.tap.before('a', 'image', () => {
    copied = true;
    stage.split([a, b], [c]);
  });
  await sim.until(() => copied);
  await expectWriteKept(scene);
});

test("the first piece of a copy is late, and its source has begun from the storage meanwhile: the two states don't mix", async () => {
  const stage = new Stage(DATABASE);
  const { sim, tap } = stage;
  const [a, b] = await stage.cluster('ab');
  await a.registry.put('ballast', Buffer.alloc(70_000));
  await a.registry.put('key', 'old');
  stage.split([a], [b]);
  arbiterOnlyFor(stage, 'b');
  await stage.untilPrimary(b);
  await b.registry.put('key', 'new');
  await b.close();

  let late = true;
  tap.onFrame = ({ at, frame }) => !(late && at === 'c' && frame.type === 'segment' && frame.lane === 'direct');
  const c = stage.start('c');
  tap.before('a', 'fetch', () => arbiterOnlyFor(stage, 'ac'));
  await sim.until(() => a.registry.peek('key').value === 'new' && a.lease);
  late = false;
  await stage.untilPrimary(a, c);
  expect([await c.registry.get('key'), stage.unsafe()]).toEqual(['new', []]);
});

test('three of five hosts, one of them restarted, found only with a new process for each of the silent two', async () => {
  const sim = simulate();
  const options = { ...LAN, quorum: 3 };
  const [a, b, c, d, e] = await cluster(sim, 'abcde', options);
  for (const channel of [a, b, c]) sim.crash(channel, { silent: true });
  const rest = [d, e, sim.restart(c)];
  void rest[2].connect(CLUSTER);
  await sim.advance(10 * d.failureTimeoutMs);
  // For all that they know, a and b lead with a third that has joined them.
  expect([together(rest), d.status().reason]).toEqual([true, 'minority']);
  expect(d.status().help).toContain('start 1 new');
  const f = sim.channel({ ...options, name: 'f' });
  void f.connect(CLUSTER);
  await sim.until(() => primary([...rest, f]));
});
