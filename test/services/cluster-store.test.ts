import { expect, onTestFinished, test, vi } from 'vitest';
import { ClusterStore, MessageProcessor } from '../../src/index.ts';
import { SimulatedProcess } from '../../src/testing/process.ts';
import { CLUSTER, cluster, primary, simulate } from '../support/cluster.ts';
import { upTo } from '../support/stage.ts';
import { consumer, drain, storeSuite } from '../support/store-suite.ts';

const open = (channel, options = {}, name = 'orders') =>
  new ClusterStore(channel, name, { volatile: true, ...options });
const outcome = (promise) =>
  promise.then(
    () => 'stored',
    ({ code }) => code,
  );

storeSuite('ClusterStore', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'ab');
  let opened = 0;
  return {
    open: (suffix = '') => open(channels[opened++ % 2], {}, `orders${suffix}`),
    // Those that wait behind an exclusive one have entries too.
    async consumers() {
      const entries = await channels[0].registry.list('store/orders/consumers/');
      const exclusive = entries.sort((a, b) => a.version - b.version).findIndex(({ value }) => value);
      return exclusive < 0 ? entries.length : Math.max(1, exclusive);
    },
    idle: () => sim.advance(200),
  };
});

test('refuses a cluster that keeps nothing on disk, and bad limits', () => {
  const channel = simulate().channel({ quorum: 1 });
  expect(() => new ClusterStore(channel, 'orders')).toThrow('volatile: true');
  expect(() => open(channel, { maxMessages: 0 })).toThrow('maxMessages');
  expect(() => open(channel, { maxSize: 5 })).toThrow('no option maxSize. It takes volatile, maxMessages and maxBytes');
});

test("a message's id does not read as a flag, although its member's does", async () => {
  const newId = vi.spyOn(SimulatedProcess.prototype, 'newId').mockReturnValueOnce('-Vabcdefghijklmn');
  onTestFinished(() => newId.mockRestore());
  const [channel] = await cluster(simulate(), 'a');
  expect(channel.self.id).toMatch(/^-/);
  expect(await open(channel).put('order')).toMatch(/^\w/);
});

test('with voters, keeps its messages in order when every member crashes', async () => {
  const sim = simulate();
  const before = [...'abc'].map((name) => sim.channel({ name, voters: [...'abc'], dataDir: 'data' }));
  await Promise.all(before.map((channel) => channel.connect(CLUSTER)));
  const store = new ClusterStore(before[0], 'orders');
  const numbers = Array.from({ length: 20 }, (_, n) => n);
  await Promise.all(numbers.map((n) => store.put(n)));
  await consumer(store).next();
  const after = before.map((channel) => sim.restart(channel));
  await Promise.all(after.map((channel) => channel.connect(CLUSTER)));
  expect(await drain(new ClusterStore(after[1], 'orders'), 20, { exclusive: true })).toEqual(numbers);
});

test('holds no more than its limit when members put at the same time, and has room again later', async () => {
  const stores = (await cluster(simulate(), 'abc')).map((channel) => open(channel, { maxMessages: 5 }));
  const outcomes = await Promise.all(Array.from({ length: 30 }, (_, n) => outcome(stores[n % 3].put(n))));
  expect(outcomes.filter((code) => code !== 'QUEUE_FULL')).toEqual(Array(5).fill('stored'));
  expect((await drain(stores[0], 5)).map((n) => outcomes[n])).toEqual(Array(5).fill('stored'));
  await stores[0].put('later');
  expect(await drain(stores[0], 1)).toEqual(['later']);
});

test('bounds its bytes and each message', async () => {
  const [channel] = await cluster(simulate(), 'a');
  const store = open(channel, { maxBytes: 1000 });
  const outcomes = [600, 600, 2e6, 100].map((length) => outcome(store.put(Buffer.alloc(length))));
  expect(await Promise.all(outcomes)).toEqual(['stored', 'QUEUE_FULL', 'TOO_LARGE', 'stored']);
});

test('takes a message back from a member that is cut off, whose loop goes on afterwards', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc');
  const store = open(a);
  await store.put('first');
  const loop = consumer(open(c), { exclusive: true });
  const held = await loop.next();
  sim.partition([a, b], [c]);
  expect(await drain(store, 1)).toEqual(['first']);
  expect(held.signal.aborted).toBe(true);
  await expect(held.acknowledge()).rejects.toMatchObject({ code: 'STORE' });
  await store.put('second');
  sim.heal();
  await sim.until(() => primary([a, b, c]));
  expect((await loop.next()).read()).toBe('second');
});

test('the tasks of one member do not race each other for the oldest message', async () => {
  const sim = simulate();
  const [, channel] = await cluster(sim, 'ab');
  const store = new ClusterStore(channel, 'mail', { volatile: true });
  await Promise.all(upTo(100).map((number) => store.put(number)));
  const [transact, handler] = [vi.spyOn(channel.registry, 'transact'), vi.fn()];
  new MessageProcessor(channel, 'mailer', { store, tasks: 16, handler });
  await sim.until(() => handler.mock.calls.length === 100);
  // One write takes a message, and one removes it.
  expect(transact.mock.calls.length).toBeLessThanOrEqual(2 * 100);
});
