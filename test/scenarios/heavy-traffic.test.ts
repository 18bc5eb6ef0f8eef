// Megabytes of traffic, or traffic that never stops, on links that take a while to carry them.

import { expect, test } from 'vitest';
import { Reliable } from '../../protocols/reliable/reliable.ts';
import { sleep } from '../../src/common/wait.ts';
import { CLUSTER, cluster, LAN, primary, simulate } from '../support/cluster.ts';
import { inboxOf, upTo, viewsOf, withVoters } from '../support/stage.ts';

const MB = 1_000_000;
const QUORUM = { ...LAN, quorum: 2 };

/** Gives a member's stack, and a function that tells how much waits in its streams. */
function gauge() {
  let layer: Gauge;
  class Gauge extends Reliable {
    constructor(context) {
      super(context);
      layer = this;
    }
  }
  const stack = (layers) => layers.map((other) => (other === Reliable ? Gauge : other));
  return { stack, queuedBytes: () => layer.outboxes().reduce((sum, { cutter }) => sum + cutter.bytes, 0) };
}

test('a member that missed 3.5 MB of writes comes back in one view change', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc', QUORUM);
  sim.partition([a, b], [c]);
  await sim.until(() => primary([a, b]));
  for (const _ of upTo(35)) await a.registry.put('key', Buffer.alloc(MB / 10));
  sim.network.delayMs = 40;
  const views = viewsOf(a);
  sim.heal();
  await sim.until(() => primary([a, b, c]), { timeoutMs: 20_000 });
  expect(views).toHaveLength(1);
});

test('a view change that meets a 4 MB transaction on its way loses no healthy member', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc', QUORUM);
  sim.network.delayMs = 40;
  const put = upTo(4).map((index) => ({ key: `${index}`, value: Buffer.alloc(MB) }));
  const written = a.registry.transact({ put }, { timeoutMs: 20_000 });
  await sim.advance(50);
  const views = viewsOf(a);
  sim.crash(c);
  await sim.run(written);
  expect(views.map(({ members }) => members.length)).toEqual([2]);
  expect(primary([a, b])).toBe(true);
});

test('messages get through while the registry is never idle', async () => {
  const sim = simulate({ delayMs: 5 });
  const [a, b, c] = await cluster(sim, 'abc', QUORUM);
  const inbox = inboxOf(c);
  const write = async () => {
    while (inbox.length < 2) await a.registry.put('key', Buffer.alloc(MB / 5));
  };
  const writers = upTo(4).map(write);
  await sim.advance(200);
  const sent = [a.send('plain'), b.send('ordered', { order: 'total' })];
  await sim.run(Promise.all([...writers, ...sent]), { timeoutMs: 1000 });
  expect(inbox.toSorted()).toEqual(['ordered', 'plain']);
});

test('a sole voter writes no faster than the others can be told', async () => {
  const { stack, queuedBytes } = gauge();
  const optionsOf = (name) => ({ ...withVoters('a')(name), ...(name === 'a' && { stack }) });
  const [a] = await cluster(simulate({ delayMs: 5 }), 'ab', optionsOf);
  for (const _ of upTo(20)) await a.registry.put('key', Buffer.alloc(MB / 2));
  expect(queuedBytes()).toBeLessThan(MB);
});

test('writes that are given up still count against what a member may have on its way', async () => {
  const { stack, queuedBytes } = gauge();
  const sim = simulate({ delayMs: 5 });
  const [, b] = await cluster(sim, 'ab', (name) => ({ ...QUORUM, ...(name === 'b' && { stack }) }));
  for (const _ of upTo(20)) await b.registry.put('key', Buffer.alloc(MB / 2), { timeoutMs: 1 }).catch(() => {});
  expect(queuedBytes()).toBeLessThan(2 * MB);
  await b.registry.put('key', 'last');
  expect(await b.registry.get('key')).toBe('last');
});

test('a side comes back although one of it needs a long transfer, and its coordinator none', async () => {
  const sim = simulate();
  const [a, b, c, x, y] = await cluster(sim, 'abcxy', { ...LAN, quorum: 3 });
  sim.partition([a, b, c, x], [y]);
  await sim.until(() => primary([a, b, c, x]));
  for (const _ of upTo(35)) await a.registry.put('key', Buffer.alloc(MB / 10));
  await sim.advance(100);
  sim.heal();
  sim.partition([a, b, c], [x, y]);
  await sim.until(() => primary([a, b, c]) && x.view.members.length === 2);
  expect(x.view.coordinator).toBe(x.self);
  sim.network.delayMs = 110;
  sim.heal();
  await sim.until(() => primary([a, b, c, x, y]), { timeoutMs: 30_000 });
});

test('a join between two large transactions ends no lease, and leaves no outcome unknown', async () => {
  const sim = simulate({ delayMs: 5 });
  const [a, b, c] = await cluster(sim, 'abc', withVoters('abc'));
  const { lease } = a;
  const views = viewsOf(a);
  const put = upTo(3).map((index) => ({ key: `${index}`, value: Buffer.alloc(MB) }));
  const writes = [b, c].map(({ registry }) => registry.transact({ put }));
  await sim.until(() => a.registry.peek('0'));
  await sim.run(Promise.all([sim.channel({ name: 'd', ...withVoters('abc')('d') }).connect(CLUSTER), ...writes]));
  expect([views.map((view) => view.primary), lease.valid]).toEqual([[true], true]);
});

test("the coordinator's own messages get through while total order is never idle", async () => {
  const sim = simulate({ delayMs: 5 });
  const [a, b, c] = await cluster(sim, 'abc', QUORUM);
  const inbox = inboxOf(c);
  const flood = async (channel) => {
    while (!inbox.includes('plain')) await channel.send(Buffer.alloc(10_000), { order: 'total' });
  };
  const floods = [b, c].map(flood);
  await sim.advance(200);
  await sim.run(Promise.all([a.send('plain'), ...floods]), { timeoutMs: 1000 });
  expect(inbox).toContain('plain');
});

test.each(['a', 'c'])(
  '%s closes once its own messages have arrived, though another member never stops writing',
  async (name) => {
    const sim = simulate({ delayMs: 1, jitterMs: 0.2 });
    const [a, writer, c] = await cluster(sim, 'abc', QUORUM);
    const leaver = { a, c }[name];
    const inbox = inboxOf(writer);
    const write = async () => {
      for (; leaver.state !== 'closed'; await sleep(writer.clock, 2))
        writer.registry.put('key', 'small').catch(() => {});
    };
    const writing = write();
    await sim.advance(100);
    const sent = [leaver.send(Buffer.alloc(MB)), leaver.send(Buffer.alloc(MB), { to: writer.self })];
    await sim.run(Promise.all([...sent, leaver.close(), writing]), { timeoutMs: 500 });
    expect(inbox.map(({ length }) => length)).toEqual([MB, MB]);
  },
);
