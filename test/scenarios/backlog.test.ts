// A member whose application does not keep up says so, and its senders wait for it.
import { expect, test } from 'vitest';
import { Layer } from '../../protocols/layer.ts';
import { cluster, LAN, simulate } from '../support/cluster.ts';
import { inboxOf, TIMEOUT_MS, upTo, viewsOf } from '../support/stage.ts';

const COUNT = 300;

test.each([
  ['a multicast', 'b', () => ({})],
  ['a message to it', 'b', (c) => ({ to: c.self })],
  ['total order', 'b', () => ({ order: 'total' })],
  ['its own multicast', 'c', () => ({})],
  ['its message to itself', 'c', (c) => ({ to: c.self })],
])('a full backlog holds back %s, while the registry and view changes go on', async (_, sender, optionsFor) => {
  let top: Layer;
  class Top extends Layer {
    constructor(context) {
      super(context);
      top = this;
    }
  }
  const sim = simulate({ loss: 0.02 });
  const stack = (layers) => [...layers, Top];
  const [a, b, c, d] = await cluster(sim, 'abcd', (name) => ({ ...LAN, quorum: 3, ...(name === 'c' && { stack }) }));
  const [inbox, views] = [inboxOf(c), viewsOf(a)];
  top.down({ type: 'backlog', full: true });
  const sending = (async () => {
    for (const index of upTo(COUNT)) await { b, c }[sender].send([index, Buffer.alloc(5000)], optionsFor(c));
  })();
  await sim.advance(3 * TIMEOUT_MS);
  await b.registry.put('key', Buffer.alloc(200_000));
  sim.crash(d);
  await c.registry.put('key', 'after');
  await sim.advance(3 * TIMEOUT_MS);
  expect(views.map(({ members }) => members.length)).toEqual([3]);
  expect(inbox.length).toBeLessThan(COUNT / 4);

  top.down({ type: 'backlog', full: false });
  await sim.run(sending);
  await sim.until(() => inbox.length === COUNT);
  expect(inbox.map(([index]) => index)).toEqual(upTo(COUNT));
});
