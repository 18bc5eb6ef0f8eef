// Members that are unlike the rest, or that stop at the worst moment.
import { expect, test, vi } from 'vitest';
import { Membership } from '../../protocols/membership/membership.ts';
import { Primary } from '../../protocols/primary/primary.ts';
import { DiskJournal } from '../../src/disk/journal.ts';
import { Lock } from '../../src/index.ts';
import { CLUSTER, cluster, LAN, namesIn, primary, simulate, together } from '../support/cluster.ts';

/** A stack that shows `listener` the verdict of each attempt that its member records, and calls `onReport`. */
const overhear =
  (listener, onReport = () => {}) =>
  (layers) => {
    class Ear extends Primary {
      report(proposal) {
        onReport();
        return super.report(proposal);
      }
      record(proposal, decision) {
        listener(decision.verdict);
        super.record(proposal, decision);
      }
    }
    return layers.map((layer) => (layer === Primary ? Ear : layer));
  };

function holdForEver(channel) {
  const got = { hold: undefined };
  const keep = (hold) => new Promise(() => Object.assign(got, { hold }));
  new Lock(channel, 'lock').run(keep).catch(() => {});
  return got;
}

const voters = (name) => ({ ...LAN, voters: [...'xyz'], dataDir: 'xyz'.includes(name) ? 'data' : undefined });

test('a long lease is waited out after a coordinator with a short time-out has taken over', async () => {
  const sim = simulate();
  const options = (name) => ({ ...LAN, quorum: 2, failureTimeoutMs: 'ac'.includes(name) ? 10_000 : 1000 });
  const [a, b, c, d] = await cluster(sim, 'abcd', options);
  const first = holdForEver(c);
  await sim.until(() => first.hold);
  const second = holdForEver(d);
  await sim.run(a.close());
  await sim.until(() => primary([b, c, d]));
  sim.partition([c], [b, d]);
  await sim.until(() => second.hold);
  expect(first.hold.held).toBe(false);
});

test('a proposer that is paused in its own ballot finishes it', async () => {
  const sim = simulate();
  let onPrepare = () => {};
  const stack = overhear(
    () => {},
    () => onPrepare(),
  );
  const [a, b] = await cluster(sim, 'ab', (name) => ({
    ...LAN,
    voters: ['a'],
    ...(name === 'a' && { dataDir: 'data', stack }),
  }));
  onPrepare = vi.fn().mockImplementationOnce(() => sim.pause(a, 9000));
  sim.crash(b);
  await sim.until(() => primary([a]));
  expect(await a.registry.add('key', 1)).toBe(1);
});

test('an elder that hears nothing does not keep the others apart', async () => {
  const sim = simulate();
  const [a, b, c] = [...'abc'].map((name) => sim.channel({ name, ...LAN, quorum: 2 }));
  sim.block([b, c], [a]);
  for (const channel of [a, b, c]) {
    void channel.connect(CLUSTER);
    await sim.advance(500);
  }
  await sim.until(() => primary([b, c]));
  sim.heal();
  await sim.until(() => primary([a, b, c]));
  expect(namesIn(a).at(-1)).toBe('a');
});

test('a member of an old founding ends no term by joining, even if its first try fails', async () => {
  const sim = simulate();
  let onAttempt = () => {};
  const stack = overhear(() => onAttempt());
  const [a, b, c] = await cluster(sim, 'abc', (name) => ({ ...LAN, quorum: 2, ...(name === 'c' && { stack }) }));
  sim.partition([c], [a, b]);
  await sim.advance(8000);
  const fresh = [sim.restart(a), sim.restart(b)];
  for (const channel of fresh) void channel.connect(CLUSTER);
  await sim.until(() => primary(fresh));
  await fresh[0].registry.put('key', 1);

  const { lease } = fresh[0];
  onAttempt = vi.fn().mockImplementationOnce(() =>
    c.clock.after(
      3000,
      sim.intercept(({ from }) => from !== 'c'),
    ),
  );
  sim.heal();
  await sim.until(() => primary([...fresh, c]));
  expect(onAttempt.mock.calls.length).toBeGreaterThan(1);
  expect(lease.valid).toBe(true);
});

test('a coordinator that is no voter, and a batch behind, takes over with no term ended', async () => {
  const sim = simulate();
  const [x, n, y, z] = await cluster(sim, 'xnyz', voters);
  const { lease } = y;
  const stop = sim.intercept(({ from, to }) => from !== 'x' || to !== 'n');
  await y.registry.put('key', 'written');
  sim.crash(x);
  stop();
  await sim.until(() => primary([n, y, z]));
  expect(await n.registry.get('key')).toBe('written');
  expect(lease.valid).toBe(true);
});

test('a voter whose disk hangs stops, and the others write on', async () => {
  const sim = simulate();
  const [x, y, z] = await cluster(sim, 'xyz', voters);
  const closed = vi.fn();
  for (const channel of [x, y, z]) channel.on('close', closed);
  const { whenSynced } = DiskJournal.prototype;
  let hung: DiskJournal;
  using _ = vi.spyOn(DiskJournal.prototype, 'whenSynced').mockImplementation(function (callback) {
    hung ??= this;
    if (this !== hung) whenSynced.call(this, callback);
  });
  // The coordinator is the first to write.
  expect(await y.registry.add('key', 1, { timeoutMs: 60_000 })).toBe(1);
  await sim.until(() => closed.mock.calls.length > 0);
  expect(closed.mock.calls[0][0]).toMatchObject({ code: 'DISK' });
  expect(namesIn(y)).toBe('yz');
});

test('a request to join with a wild ballot number does not use up the view ids', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'a', { ...LAN, quorum: 1 });
  const { tell } = Membership.prototype;
  using _ = vi.spyOn(Membership.prototype, 'tell').mockImplementation(function (to, message) {
    tell.call(this, to, message.type === 'join' ? { ...message, promised: Number.MAX_SAFE_INTEGER } : message);
  });
  const b = sim.channel({ name: 'b', ...LAN, quorum: 1 });
  await sim.run(b.connect(CLUSTER));
  expect(namesIn(a)).toBe('ab');
  expect(a.view.id).toBeLessThan(2000);
});

test('a founding that failed does not hide the newest state from the next', async () => {
  const sim = simulate();
  let onAttempt = () => {};
  const stack = overhear((verdict) => verdict.founded && onAttempt());
  const [c, a, b] = await cluster(sim, 'cab', { stack });
  sim.partition([b], [a, c]);
  await sim.until(() => primary([c, a]));
  await c.registry.put('key', 'newest');
  sim.crash(c, { silent: true });
  await sim.until(() => together([a]) && together([b]));

  const cut = vi.fn().mockImplementationOnce(() => sim.partition([a], [b]));
  sim.heal();
  onAttempt = cut;
  await sim.until(() => cut.mock.calls.length > 0);
  await sim.advance(8000);
  sim.heal();
  await sim.until(() => primary([a, b]));
  expect(await b.registry.get('key')).toBe('newest');
});

test('members of a founding count as new in one that a wrong clock makes look later', async () => {
  const sim = simulate();
  const options = { ...LAN, quorum: 2 };
  const [b, c, a] = [...'bca'].map((name) => sim.channel({ name, ...options }, { skewMs: 1e6 }));
  for (const channel of [b, c, a]) await sim.run(channel.connect(CLUSTER));
  await sim.until(() => primary([b, c, a]));
  sim.partition([a], [b, c]);
  for (const channel of [b, c]) sim.crash(channel, { silent: true });
  const fresh = await cluster(sim, 'bc', options);
  sim.partition([fresh[0]], [fresh[1]]);
  await sim.until(() => fresh.every((channel) => together([channel])));
  sim.heal();
  await sim.until(() => primary([a, ...fresh]));
  expect(a.view.members).toHaveLength(3);
});

test('new members stand in for those of the last primary view and of an open attempt alike', async () => {
  const sim = simulate();
  let onAttempt = () => {};
  const options = { ...LAN, quorum: 2 };
  const stack = overhear((verdict) => verdict.type === 'primary' && onAttempt());
  const [b, ...lost] = await cluster(sim, 'bac', (name) => ({ ...options, ...(name === 'b' && { stack }) }));
  const replace = (channels) => {
    for (const channel of channels) sim.crash(channel, { silent: true });
    return channels.map((channel) => sim.restart(channel));
  };
  const second = replace(lost);
  await sim.until(() => together([b]));
  sim.partition([b], second);
  for (const channel of second) void channel.connect(CLUSTER);
  await sim.until(() => together(second));

  const third = [];
  onAttempt = vi.fn().mockImplementationOnce(() => third.push(...replace(second)));
  sim.heal();
  await sim.until(() => third.length > 0 && together([b]));
  for (const channel of third) void channel.connect(CLUSTER);
  await sim.until(() => primary([b, ...third]));
  expect(onAttempt.mock.calls.length).toBeGreaterThan(1);
});
