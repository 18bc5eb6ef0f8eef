// Megabytes of registry traffic, on links that take a while to carry them.
import { expect, test } from 'vitest';
import { Reliable } from '../../protocols/reliable/reliable.ts';
import { cluster, LAN, primary, simulate } from '../support/cluster.ts';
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
