// Faults that strike while the right to lead is passing on: in a bid for the arbiter's lease, or in a copy of the log.
import { expect, test } from 'vitest';
import { Layer } from '../../src/index.ts';
import { LAN, together } from '../support/cluster.ts';
import { DATABASE, SEEDS, Stage, TIMEOUT_MS, withVoters } from '../support/stage.ts';

/** The default `arbiterLeaseMs`. */
const LEASE_MS = 10_000;

/** On one host. `before` sees each call to the arbiter or the storage, and may put it off by returning a time. */
function hostStage(before: (member: string, call: string) => number | undefined) {
  const stage = new Stage({});
  class Delay extends Layer {
    constructor(context) {
      super(context);
      const { arbiter, storage, clock } = context.host;
      for (const target of [arbiter, storage]) {
        for (const call of ['read', 'swap', 'head', 'append'].filter((name) => name in target)) {
          const original = target[call];
          target[call] = (...args) => clock.after(before(context.self.name, call) ?? 0, () => original(...args));
        }
      }
    }
  }
  const stack = (layers) => [...stage.probe.stack(stage.tap.stack(layers)), Delay];
  return { stage, start: (name: string, options = {}) => stage.start(name, { stack, ...options }) };
}

test('a member that learns in the middle of a ballot that its founding has lost the lease founds anew', async () => {
  const stage = new Stage(DATABASE);
  const { sim, probe } = stage;
  const [a, b] = await stage.cluster('ab');
  sim.arbiter.reachedBy = (name) => name === 'b';
  stage.split([a], [b]);
  await sim.until(() => b.lease && together([b]));
  stage.crash(b);

  sim.heal();
  const c = stage.start('c');
  await sim.until(() => together([a, c]));
  probe.onStep = ({ member, step }) => {
    if (member === 'a' && step === 'reconcile') sim.arbiter.reachedBy = () => true;
  };
  // The ballot waits out c's lease, and meanwhile a tries to renew.
  await sim.advance(TIMEOUT_MS);
  stage.crash(c, { silent: true });
  stage.tap.inject('a', c.self, { type: 'pong', view: a.view.id, shun: true });
  await sim.advance(3 * LEASE_MS);
  expect([a.lease?.valid, stage.unsafe()]).toEqual([true, []]);
});

test('a process that starts and founds after the roll was called keeps the lease', async () => {
  let slow = false;
  const { stage, start } = hostStage((member, call) => {
    if (member !== 'b' || call !== 'read' || slow) return undefined;
    slow = true;
    return 0.4 * TIMEOUT_MS;
  });
  const { sim } = stage;
  const [a] = await stage.cluster('a');
  await a.close();
  const b = start('b');
  await sim.until(() => slow);
  const c = start('c', { failureTimeoutMs: TIMEOUT_MS / 4 });
  sim.partition([b], [c]);
  await stage.contend(b, c);
  await sim.advance(2 * LEASE_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'c']);
});

test("a lease that was taken is of no use once its bidder has been in another's ballot", async () => {
  let taken = false;
  const { stage, start } = hostStage((member, call) => {
    if (member !== 'b' || call !== 'head' || taken) return undefined;
    taken = true;
    return TIMEOUT_MS;
  });
  const { sim, probe } = stage;
  sim.arbiter.reachedBy = (name) => name !== 'a';
  const a = start('a');
  await sim.until(() => a.state === 'connected');
  const b = start('b');
  sim.partition([a], [b]);
  await stage.contend(a, b);
  await sim.until(() => taken);

  // All of the host stand still in a's ballot, so a takes the lease at once. b never hears that it was installed.
  sim.arbiter.reachedBy = () => true;
  sim.heal();
  probe.onStep = ({ member, step, size }) => {
    if (member === 'a' && step === 'install' && size === 2) sim.partition([a], [b]);
    if (member === 'b' && step === 'prepare') sim.arbiter.reachedBy = (name) => name !== 'b';
  };
  await sim.advance(2 * LEASE_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'a']);
});

test('on one host, a holder whose founding has lost the lease has the margin before the next begins', async () => {
  let arbiter: object;
  class Borrower extends Layer {
    constructor(context) {
      super(context);
      ({ arbiter } = context.host);
    }
  }
  const stage = new Stage({});
  const members = await stage.cluster('abc');
  members.push(stage.start('d', { stack: (layers) => [...layers, Borrower] }));
  await stage.untilPrimary(...members);
  await stage.contend(members[3], members[0]);
  await stage.increment(members[0]);
  // As when the home folder is put back from a backup.
  const claim = { founding: 'earlier', stamp: 1, waitMs: LEASE_MS, addresses: [] };
  arbiter.read((_, { revision }) => arbiter.swap(revision, claim, () => {}));
  await stage.sim.until(() => stage.holder !== 'd');
  const endedAt = stage.sim.now;
  await stage.sim.until(() => stage.holder);
  expect(stage.sim.now - endedAt).toBeGreaterThanOrEqual(TIMEOUT_MS / 5);
});

test.each([
  ['quorum: 2', { ...LAN, quorum: 2 }],
  ["quorum: 'seeds'", SEEDS],
])('with %s, the oldest of three hosts fails for good while one that restarted copies the log', async (_, options) => {
  const stage = new Stage(options);
  const { sim, tap } = stage;
  const [a, b, old] = await stage.cluster('abc');
  await a.registry.put('large', 'x'.repeat(100_000));
  await old.close();
  tap.before('a', 'fetch', () => sim.partition([a], [b, c]));
  const c = stage.start('c');
  await sim.advance(10 * TIMEOUT_MS);
  expect([together([b, c]), b.lease?.valid, c.lease?.valid]).toEqual([true, true, true]);
  expect([(await c.registry.get('large')).length, stage.unsafe()]).toEqual([100_000, []]);
});

test("a voter that has taken another's log is not mistaken for an old copy", async () => {
  const stage = new Stage(withVoters('abc'), { delayMs: 1 });
  const { sim, probe } = stage;
  const [first, b, c] = await stage.cluster('abc');
  // a has a batch that the others lack. b installs a view with c, which c only records.
  stage.split([first], [b, c]);
  first.registry.put('key', 1).catch(() => {});
  probe.onStep = ({ member, step }) => member === 'b' && step === 'install' && sim.partition([b], [c]);
  await sim.advance(4 * TIMEOUT_MS);

  // c takes a's longer log, and a fails for good before the attempt.
  stage.crash(first);
  const a = stage.start('a');
  stage.split([b], [a, c]);
  probe.onStep = ({ member, step, size }) => {
    if (member === 'c' && step === 'reconcile' && size === 2) a.clock.after(1, () => stage.leaveNow(a));
  };
  await sim.until(() => !sim.isRunning(a));
  probe.onStep = () => {};
  await sim.advance(2 * TIMEOUT_MS);
  sim.heal();
  await sim.advance(5 * TIMEOUT_MS);
  expect([together([b, c]), b.lease?.valid, stage.unsafe()]).toEqual([true, true, []]);
});
