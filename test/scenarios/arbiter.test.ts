// A cluster with an arbiter and a storage, on the simulator's.
import { expect, test } from 'vitest';
import { Layer } from '../../src/index.ts';
import { DATABASE, Stage, TIMEOUT_MS } from '../support/stage.ts';
import { clockGoesBack, elderCutOff } from './lasting-schedules.ts';

/** The default `arbiterLeaseMs`. */
const LEASE_MS = 10_000;

async function holderWithin(stage: Stage, name: string, timeoutMs: number) {
  const from = stage.sim.now;
  await stage.sim.until(() => stage.holder === name, { timeoutMs });
  return stage.sim.now - from;
}

/** Every member loses power, and a new one starts from what is stored. */
async function afterBlackout(stage: Stage, members) {
  for (const member of members) stage.crash(member, { silent: true });
  return (await stage.cluster('z'))[0];
}

test('a killed leader is replaced at once, with no call to the arbiter', async () => {
  const stage = new Stage(DATABASE);
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a, b);
  stage.sim.arbiter.reachedBy = () => false;
  stage.crash(a);
  await holderWithin(stage, 'b', 20);
  expect(stage.broken()).toEqual([]);
});

test.each([0, 300, 600, 900])(
  'an outage as long as the lease, from %i ms after a renewal, ends no term',
  async (ms) => {
    const stage = new Stage(DATABASE);
    const { sim } = stage;
    const members = await stage.cluster('abc');
    await stage.contend(members[1]);
    await sim.advance(ms);
    const leases = members.map(({ lease }) => lease);
    const endsAt = sim.now + LEASE_MS;
    sim.arbiter.reachedBy = () => sim.now >= endsAt;
    await sim.advance(2 * LEASE_MS);
    expect([leases.map(({ valid }) => valid), stage.recorder.terms.length]).toEqual([[true, true, true], 1]);
  },
);

test('in a longer outage all stop, and they go on by themselves after it', async () => {
  const stage = new Stage(DATABASE);
  const { sim } = stage;
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a);
  await stage.increment(b);
  sim.arbiter.reachedBy = () => false;
  await sim.advance(2 * LEASE_MS);
  expect([a.lease, b.lease, stage.holder]).toEqual([undefined, undefined, undefined]);
  sim.arbiter.reachedBy = () => true;
  await holderWithin(stage, 'a', TIMEOUT_MS);
  expect([await stage.increment(b), stage.unsafe()]).toEqual([2, []]);
});

test('a coordinator that alone cannot reach the arbiter keeps its term, and writes are stored', async () => {
  const stage = new Stage(DATABASE);
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a);
  stage.sim.arbiter.reachedBy = (name) => name !== 'a';
  await stage.sim.advance(3 * LEASE_MS);
  expect([stage.holder, stage.recorder.terms.length, await stage.increment(b)]).toEqual(['a', 1, 1]);
});

test('the silent elder of two is replaced once the lease has lapsed, and no write is lost', async () => {
  const stage = new Stage(DATABASE);
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a, b);
  await stage.increment(a);
  stage.crash(a, { silent: true });
  expect(await holderWithin(stage, 'b', LEASE_MS + 3 * TIMEOUT_MS)).toBeGreaterThan(LEASE_MS);
  expect([await stage.increment(b), stage.unsafe()]).toEqual([2, []]);
});

test.each([
  ['reaches the arbiter keeps', false, 'a'],
  ['does not reach the arbiter loses', true, 'b'],
])('an elder that is cut off and %s the lead', async (_, arbiterToo, holder) => {
  const stage = await elderCutOff(arbiterToo);
  expect([stage.holder, stage.unsafe()]).toEqual([holder, []]);
});

test("a paused writer's record reaches the storage after a takeover, and changes nothing", async () => {
  const stage = new Stage(DATABASE);
  const { sim } = stage;
  const [a, b] = await stage.cluster('ab');
  await a.registry.put('key', 'first');
  sim.arbiter.delayMs = 3 * LEASE_MS;
  const stale = a.registry.put('key', 'stale').catch(({ code }) => code);
  await sim.until(() => a.registry.peek('key').value === 'stale');
  sim.arbiter.delayMs = 0.1;
  sim.pause(a, 4 * LEASE_MS);
  await stage.untilPrimary(b);
  await b.registry.put('key', 'second');

  expect(await sim.run(stale)).toBe('OUTCOME_UNKNOWN');
  await stage.untilPrimary(a, b);
  expect(await a.registry.get('key')).toBe('second');
  expect(await (await afterBlackout(stage, [a, b])).registry.get('key')).toBe('second');
});

test.each([
  ['closes', (_, last) => last.close(), false],
  ['is killed', (stage, last) => stage.crash(last), true],
])('when the last member %s, the next waits for the lease only if it was not released', async (_, end, waits) => {
  const stage = new Stage(DATABASE);
  const [a, b] = await stage.cluster('ab');
  await stage.increment(a);
  await a.close();
  await end(stage, b);
  const c = stage.start('c');
  await stage.contend(c);
  expect((await holderWithin(stage, 'c', 2 * LEASE_MS)) > TIMEOUT_MS).toBe(waits);
  expect(await stage.read(c)).toBe(1);
});

test('a member that closes behind a split does not release the lease under the others', async () => {
  const stage = new Stage(DATABASE);
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a);
  stage.split([a], [b]);
  await stage.sim.advance(2 * TIMEOUT_MS);
  await b.close();
  await stage.contend(stage.start('b'));
  await stage.sim.advance(2 * LEASE_MS);
  expect([stage.holder, stage.recorder.terms.length]).toEqual(['a', 1]);
});

test('the lease is deleted just as its first founder is cut off: that one waits anew, and takes nothing', async () => {
  const stage = new Stage(DATABASE);
  const { sim, probe } = stage;
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(b, a);
  probe.onStep = ({ member, step, size }) => {
    if (member !== 'a' || step !== 'prepare' || size > 1) return;
    probe.onStep = () => {};
    sim.deleteLeases();
  };
  stage.split([a], [b, c]);
  await sim.advance(2 * LEASE_MS);
  const holders = new Set(stage.recorder.terms.map(({ channel }) => channel.self.name));
  expect([stage.holder, [...holders], stage.unsafe()]).toEqual(['b', ['b'], []]);
});

test('a storage that is set back under a running cluster is filled again', async () => {
  let storage: object;
  class Borrower extends Layer {
    constructor(context) {
      super(context);
      ({ storage } = context.host);
    }
  }
  const stage = new Stage({ ...DATABASE, stack: (layers) => [...layers, Borrower] });
  const call = (method, ...args) =>
    stage.sim.run(new Promise((resolve) => storage[method](...args, (_, result) => resolve(result))));
  const [a, b] = await stage.cluster('ab');
  await a.registry.put('early', 1);
  const [head, parts] = [await call('head'), await call('load')];
  await a.registry.put('lost', 2);
  await a.registry.delete('early');
  expect(await call('append', await call('head'), { ...head, snapshot: true }, parts)).toBe(true);

  await b.registry.put('late', 3);
  const { registry } = await afterBlackout(stage, [a, b]);
  expect((await registry.list('')).map(({ key }) => key)).toEqual(['late', 'lost']);
});

test('a proposer copies the log from a voter that knows of fewer commits: its write still waits for the storage', async () => {
  const stage = new Stage(DATABASE);
  const { sim, tap } = stage;
  const members = await stage.cluster('abcde');
  const [a, b, c, d, e] = members;
  await sim.advance(100);
  sim.arbiter.reachedBy = () => false;
  const seen = [];
  b.registry.watch('key', ({ entry }) => seen.push(entry?.value));
  let acknowledged = false;
  const written = b.registry.put('key', 1).then(() => (acknowledged = true));

  // Only b hears of the commit. The next view goes without it, and falls apart before it commits anything.
  tap.before('e', 'batch', () => sim.block([a], [c, d, e]));
  await sim.until(() => seen.length > 0);
  stage.crash(a, { silent: true });
  stage.split([b], [c, d, e]);
  tap.before('e', 'batch', () => stage.split([b, d], [c], [e]));
  await sim.until(() => b.view.members.length === 2);
  stage.split([b, d, e], [c]);
  await stage.untilPrimary(b, d, e);
  expect([acknowledged, seen]).toEqual([false, [1]]);

  sim.arbiter.reachedBy = () => true;
  await sim.run(written);
});

test('tokens rise across a full stop, though the clock went back', async () => {
  const [first, second] = (await clockGoesBack()).recorder.terms;
  expect(second.token).toBeGreaterThan(first.token);
});

test('a view whose arbiter was slow at first comes to say who holds the lease', async () => {
  const stage = new Stage(DATABASE);
  const { sim } = stage;
  const [a] = await stage.cluster('a');
  sim.arbiter.delayMs = TIMEOUT_MS / 2;
  const b = stage.start('b');
  stage.split([a], [b]);
  await sim.until(() => b.status().why?.includes('has not answered'));
  const { id } = b.view;
  await sim.advance(3 * TIMEOUT_MS);
  expect(b.view.id).toBe(id);

  sim.arbiter.delayMs = 1;
  await sim.until(() => b.status().why.includes('is held by'));
  await sim.advance(3 * TIMEOUT_MS);
  expect(b.view.id).toBe(id + 1);
});
