// Schedules in which two foundings exist at once.
import { expect, test } from 'vitest';
import { type Channel, Layer } from '../../src/index.ts';
import { LAN } from '../support/cluster.ts';
import { DATABASE, Stage, TIMEOUT_MS } from '../support/stage.ts';
import { KUBERNETES, wire } from './rival-steps.ts';

test('a lone member brings its lease into a view whose coordinator has a shorter time-out', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim, probe } = stage;
  const [a, b] = await stage.cluster('ab');
  // The higher view id leads a merge.
  while (a.view.id < 10) {
    probe.reconsider('a');
    await sim.advance(10);
  }
  sim.arbiter.reachedBy = (name) => name === 'z';
  const z = stage.start('z', { failureTimeoutMs: 5 * TIMEOUT_MS });
  stage.split([a, b], [z]);
  await stage.untilPrimary(z);
  // By then z backs nothing, as no other member has had a lease from it.
  await sim.advance(5 * TIMEOUT_MS);

  sim.heal();
  await stage.untilPrimary(a, b, z);
  await stage.contend(z, a);
  stage.split([a, b], [z]);
  await sim.until(() => stage.holder === 'a');
  expect([a.view.coordinator.name, stage.unsafe()]).toEqual(['a', []]);
});

test('a lease in another founding spares no young process the wait to settle', async () => {
  const stage = new Stage({ ...LAN, quorum: 3 });
  const { sim } = stage;
  const [a, ...leavers] = await stage.cluster('apq');
  await Promise.all(leavers.map((leaver) => leaver.close()));
  void stage.contend(a);

  const meet = sim.intercept(({ from, to }) => from !== 'a' && to !== 'a');
  const rivals = [];
  for (const name of 'zxwm') {
    rivals.push(stage.start(name));
    // So the earlier founding keeps the higher stamp.
    if (name === 'z') sim.skew(rivals[0], -3_600_000);
    await sim.advance(TIMEOUT_MS / 2);
  }
  const [z, x, w, m] = rivals;
  await stage.untilPrimary(...rivals);
  await stage.contend(z);

  // m is removed for a bad link, and changes sides with its lease. The others renew theirs until y replaces w.
  sim.partition([m], [x]);
  stage.recorder.send(x, 'direct', 8, m.self);
  stage.probe.onStep = () => sim.heal();
  await sim.until(() => m.view.members.length === 1);
  stage.probe.onStep = () => {};
  meet();
  stage.split([a, m], [z, x, w]);
  await sim.advance(TIMEOUT_MS / 8);
  stage.crash(w, { silent: true });
  const y = stage.start('y');
  sim.partition([y], [z, x]);
  await stage.untilPrimary(a, m, y);
  await sim.until(() => stage.holder === 'a');
  // Tokens rise across a founding in memory only with good clocks.
  expect(stage.unsafe().filter((line) => !line.startsWith('X2'))).toEqual([]);
});

test("the lease is deleted in a database's first start, between a founder's claim and its first record", async () => {
  let strike: (() => void) | undefined;
  /** Makes a's first record slow on its way to the database. */
  function slowFence(context) {
    const { storage } = context.host;
    const { append } = storage;
    storage.append = (...call) => {
      storage.append = append;
      stage.sim.deleteLeases();
      strike = () => append(...call);
    };
    return new Layer(context);
  }
  const stage = new Stage(DATABASE);
  const { sim } = stage;
  const a = stage.start('a', { stack: (layers) => [...layers, slowFence] });
  void stage.contend(a);
  await sim.until(() => strike);
  const b = stage.start('b');
  stage.split([a], [b]);
  await stage.contend(b);
  await sim.until(() => stage.holder === 'b');
  strike();
  await sim.advance(10 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], expect.any(String)]);
});

test("a leaver tells of a rival's view that has the id of one's own", async () => {
  const stage = new Stage(KUBERNETES);
  const { sim, probe } = stage;
  const [a, b] = await stage.cluster('ab');
  sim.arbiter.reachedBy = (name) => 'zwx'.includes(name);
  const strangers = [];
  for (const name of 'zwx') {
    strangers.push(stage.start(name));
    stage.split([a, b], strangers);
    await stage.untilPrimary(...strangers);
  }
  const [z, w, x] = strangers;
  while (a.view.id !== z.view.id) {
    probe.reconsider(a.view.id < z.view.id ? 'a' : 'z');
    await sim.advance(10);
  }
  stage.split([a, b], [z, w], [x]);
  await sim.advance(2 * TIMEOUT_MS);
  await stage.contend(z);

  // z is held up while both other sides ask to join, so they come into one ballot.
  const release = probe.hold('w');
  probe.reconsider('z');
  stage.split([a, b], [x]);
  await sim.advance(TIMEOUT_MS / 4);
  release();
  probe.onStep = ({ step, size }) => step === 'attempt' && size === 5 && sim.block([z], [b]);
  await sim.until(() => probe.steps.some(({ step, size }) => step === 'record' && size === 5));
  await sim.advance(5);
  stage.split([a, b, x], [z, w]);
  stage.leaveNow(x);
  sim.arbiter.reachedBy = () => true;
  await stage.contend(a);
  await sim.advance(3 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'z']);
});

test('a standby member leaves as it rejoins, and tells of an attempt at another founding', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim, probe, tap } = stage;
  const [a, x] = await stage.cluster('ax');
  const y = stage.start('y');
  stage.split([a], [x, y]);
  let attempted = false;
  tap.onMessage = ({ message }) => {
    if (message.type !== 'attempt' || !message.primary) return;
    attempted = true;
    sim.block([y], [x]);
  };
  await sim.until(() => attempted);
  tap.onMessage = () => {};
  stage.crash(y);
  const b = stage.start('b');
  stage.split([a, b], [x]);
  await stage.untilPrimary(a, b);
  await stage.contend(a);

  probe.onStep = ({ step, member, proposer }) =>
    step === 'report' && member === 'x' && proposer === 'a' && stage.leaveNow(x);
  sim.heal();
  await sim.advance(5 * TIMEOUT_MS);
  expect([sim.isRunning(x), stage.broken(), stage.holder]).toEqual([false, [], 'a']);
});

test('a member that goes over to an older founding does not help its own go on from an earlier view', async () => {
  const stage = new Stage({ ...LAN, quorum: 3 });
  const { sim, probe, tap } = stage;
  const [a, ...leavers] = await stage.cluster('apq');
  await Promise.all(leavers.map((leaver) => leaver.close()));
  // So its tokens stay below the other founding's.
  sim.skew(a, -3_600_000);
  let sides = ['abc', 'tsgu'];
  sim.intercept(({ from, to }) => sides.some((side) => side.includes(from) && side.includes(to)));
  const founders = [];
  for (const name of 'tsg') {
    founders.push(stage.start(name));
    await sim.advance(TIMEOUT_MS / 4);
  }
  const [t, s, g] = founders;
  // s is cut off as it installs the first view. In the next, g stores a write, but hears of no commit.
  probe.onStep = ({ step, member }) => {
    if (step === 'install' && member === 's' && t.view.primary) sides = ['abc', 'tgu'];
  };
  await sim.until(() => s.view.primary);
  await sim.until(() => t.view.members.length === 2);
  const written = stage.increment(t);
  tap.onMessage = ({ from, message }) => from === 'g' && message.type === 'stored' && sim.block([t], [g]);
  const u = stage.start('u');
  expect(await sim.run(written)).toBe(1);
  for (const lost of [t, u]) stage.crash(lost, { silent: true });

  const elders = [a, stage.start('b'), stage.start('c')];
  await stage.untilPrimary(...elders);
  probe.onStep = ({ step, member, size }) => {
    if (step === 'install' && member === 'g' && size === 4) sides = ['sgvw'];
  };
  sides = ['abcg'];
  await sim.until(() => g.view.members.length === 4);
  for (const lost of elders) stage.crash(lost, { silent: true });
  const v = stage.start('v');
  await sim.advance(3 * TIMEOUT_MS);
  // A founding takes one more.
  await stage.untilPrimary(s, g, v, stage.start('w'));
  await sim.run(stage.increment(s));
  expect(stage.unsafe()).toEqual([]);
});

test("a coordinator that has answered another's ballot earns no more leases", async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim, probe } = stage;
  const connect = wire(stage, 'ab', 'yz');
  const sides = [await stage.cluster('ab'), await stage.cluster('yz')];
  connect('abyz');
  let guests: Channel[] | undefined;
  probe.onStep = ({ step, proposer }) => {
    if (step !== 'reconcile' || guests) return;
    guests = sides.find(([{ self }]) => self.name !== proposer);
    probe.hold(proposer);
  };
  await sim.until(() => guests);
  const [{ view }] = guests;
  await sim.advance(0.8 * TIMEOUT_MS);
  expect([guests[0].view, guests.map(({ lease }) => lease)]).toEqual([view, [undefined, undefined]]);
});
