// A call of several steps has its `timeoutMs` once, and not for each step.
import { expect, test } from 'vitest';
import { ClusterStore, Counter, MessageProcessor } from '../../src/index.ts';
import { cluster, simulate } from '../support/cluster.ts';

/** A step takes two or three of these, and each call below takes two steps. */
const HOP_MS = 100;
const LIMIT = { timeoutMs: 5 * HOP_MS };

test.each([
  ['compareAndSet() of a counter', ({ counter }) => counter.compareAndSet(0, 1, LIMIT)],
  ['activate() of a processor', ({ processor }) => processor.activate(LIMIT)],
  ['discard() of a store', ({ store }) => store.discard('letter', LIMIT)],
])('%s gives up in time', async (_, call) => {
  const sim = simulate();
  const [, channel] = await cluster(sim, 'ab');
  const [counter, processor] = [new Counter(channel, 'jobs'), new MessageProcessor(channel, 'mail')];
  const store = new ClusterStore(channel, 'mail', { volatile: true });
  await Promise.all([processor.deactivate(), store.put('hello', { id: 'letter' })]);

  sim.network.delayMs = HOP_MS;
  const startedAt = sim.now;
  await expect(call({ counter, processor, store })).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
  expect(sim.now - startedAt).toBeCloseTo(LIMIT.timeoutMs, -1);
});
