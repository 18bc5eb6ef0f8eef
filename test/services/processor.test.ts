import { once } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
import { conditionOf, describeRetried, failedAgain } from '../../src/client/processor.ts';
import { ClusterStore, CoterieError, MessageProcessor } from '../../src/index.ts';
import { processorsOf } from '../../src/operator/inventory.ts';
import { operateProcessor } from '../../src/operator/processors.ts';
import { deactivateProcessor } from '../../src/services/processor/control.ts';
import { CLUSTER, cluster, primary, simulate } from '../support/cluster.ts';
import { drain } from '../support/store-suite.ts';

const delay = (channel, ms) => new Promise((resolve) => channel.clock.after(ms, resolve));
const range = (length) => Array.from({ length }, (_, n) => n);
const storeOn = (channel, name = 'orders', limits = {}) =>
  new ClusterStore(channel, name, { volatile: true, ...limits });
const failOn = (bad) => (payload) => (payload === bad ? Promise.reject(new Error('no such customer')) : undefined);

/** A manager, m, and workers. `calls` has every attempt. */
async function setUp({ names = 'ab', handler = () => {}, faults = {}, limits = {}, ...options } = {}) {
  const sim = simulate(faults);
  const [m] = await cluster(sim, 'm');
  const calls = [];
  const channels = { m };
  const processors = {};
  async function join(name, { roles = ['worker'], ...own } = {}) {
    const channel = sim.channel({ name, roles });
    channels[name] = channel;
    processors[name] = new MessageProcessor(channel, 'forwarder', {
      store: storeOn(channel, 'orders', limits),
      role: 'worker',
      handler(payload, context) {
        calls.push({ payload, ...context, on: name, at: sim.now });
        return handler(payload, context, channel);
      },
      ...options,
      ...own,
    });
    await sim.run(channel.connect(CLUSTER));
    await sim.advance(100);
  }
  for (const name of names) await join(name);
  const manager = new MessageProcessor(m, 'forwarder');
  const store = storeOn(m);
  return {
    sim,
    channels,
    processors,
    manager,
    store,
    calls,
    join,
    put: (...payloads) => Promise.all(payloads.map((payload) => store.put(payload))),
    payloads: () => calls.map(({ payload }) => payload),
    entries: (folder) => m.registry.peekAll(`store/orders/${folder}/`).length,
    async spread() {
      await sim.advance(100);
      return (await manager.status()).workers.map(({ name, tasks }) => name + tasks).join(' ');
    },
  };
}

describe('tasks', () => {
  test('run only on members with the role, evenly, and follow joins, crashes and setTasks', async () => {
    const { sim, join, spread, channels, manager, entries } = await setUp({ tasks: 4 });
    await join('x', { roles: [] });
    expect(await spread()).toBe('a2 b2');
    await join('c');
    expect(await spread()).toBe('a2 b1 c1');
    sim.crash(channels.a);
    expect(await spread()).toBe('b2 c2');
    expect(entries('consumers')).toBe(4);
    await manager.setTasks(1);
    expect(await spread()).toBe('b1 c0');
    expect(entries('consumers')).toBe(1);
    await manager.setTasks(null);
    expect(await spread()).toBe('b2 c2');
  });

  test('stay with a blocked member, which gets no more until it wakes', async () => {
    const { sim, spread, channels, manager } = await setUp({ names: 'abc', tasks: 6 });
    const claims = () => channels.m.registry.peekKeys('processor/forwarder/tasks/');
    const before = claims();
    sim.busy(channels.b, 10_000);
    await sim.advance(1000);
    expect([before.length, claims()]).toEqual([6, before]);
    sim.crash(channels.a);
    expect(await spread()).toBe('b2 c4');
    await manager.setTasks(8);
    expect(await spread()).toBe('b2 c6');
    await sim.advance(10_000);
    expect(await spread()).toBe('b4 c4');
  });

  test('pass over a blocked successor, and stay put when the other blocks too, or the successor dies', async () => {
    const { sim, spread, channels } = await setUp({ names: 'abc' });
    const claims = () => channels.m.registry.peekKeys('processor/forwarder/tasks/');
    sim.busy(channels.b, 10_000);
    await sim.advance(1000);
    sim.crash(channels.a);
    expect(await spread()).toBe('b0 c1');
    const before = claims();
    sim.busy(channels.c, 2000);
    await sim.advance(3000);
    sim.crash(channels.b);
    expect([await spread(), claims()]).toEqual(['c1', before]);
  });

  test('a member that joins with other settings in its code changes none, nor does the last to leave', async () => {
    const { join, manager, processors } = await setUp({ tasks: 2 });
    await join('c', { tasks: 7, maxAttempts: 9 });
    expect(await manager.status()).toMatchObject({ tasks: 2, maxAttempts: 4 });
    for (const name of 'cba') await processors[name].close();
    expect(await manager.status()).toMatchObject({ tasks: 2, workers: [] });
  });

  test('the active flag and the settings stay while members restart in turn', async () => {
    const { join, channels, manager, entries, put, calls, sim } = await setUp();
    await manager.setTasks(3);
    await manager.setRetry({ maxAttempts: Infinity, retryDelayMs: 5 });
    await manager.deactivate();
    expect(entries('consumers')).toBe(0);
    await put(1);
    for (const name of 'mab') {
      await channels[name].close();
      await join(name);
    }
    const last = new MessageProcessor(channels.b, 'forwarder');
    expect(await last.status()).toMatchObject({ active: false, tasks: 3, maxAttempts: Infinity, retryDelayMs: 5 });
    expect(calls).toEqual([]);
    await last.activate();
    await sim.until(() => calls.length === 1);
    await expect(manager.status()).rejects.toMatchObject({ code: 'CLOSED' });
  });

  test('an orderly leave finishes the message in hand, and repeats nothing', async () => {
    const { sim, put, calls, channels, payloads } = await setUp({ handler: (_, __, channel) => delay(channel, 3000) });
    await put(1, 2);
    await sim.until(() => calls.length === 1);
    await channels.a.close();
    await sim.advance(10_000);
    expect(payloads()).toEqual([1, 2]);
    expect(calls[1].at - calls[0].at).toBeGreaterThanOrEqual(3000);
  });

  test('a handler that ignores its signal loses its message, and holds up deactivate()', async () => {
    const { sim, put, calls, manager, entries } = await setUp({ handler: () => new Promise(() => {}) });
    await put(1);
    await sim.until(() => calls.length === 1);
    await expect(manager.deactivate()).rejects.toThrow('it is deactivated');
    expect([calls[0].signal.aborted, entries('consumers'), entries('messages')]).toEqual([true, 0, 1]);
  });

  test('a member whose store fails shows why, and leaves its tasks to the others', async () => {
    const { join, spread, manager } = await setUp({ names: '' });
    const consume = () => {
      throw new CoterieError('STORE', 'wrong password');
    };
    await join('a', { store: { consume } });
    await join('b');
    expect(await spread()).toBe('b1');
    expect((await manager.status()).faults).toEqual([{ member: 'a', error: 'wrong password' }]);
  });
});

describe('a message that always fails', () => {
  test.each([1, 4])('has exactly its attempts, is kept, and stops all %i tasks', async (tasks) => {
    const { sim, put, calls, manager, entries } = await setUp({ tasks, handler: failOn('bad') });
    const events = [];
    manager.on('failed', (failure) => events.push(failure));
    const [id] = await put('bad');
    await sim.advance(20_000);
    expect(calls.map(({ id, attempt }) => [id, attempt])).toEqual([1, 2, 3, 4].map((attempt) => [id, attempt]));
    expect(calls[1].at - calls[0].at).toBeGreaterThanOrEqual(1000);
    const failed = [{ id, attempts: 4, error: 'no such customer' }];
    expect(await manager.status()).toMatchObject({ active: false, failed });
    expect(events).toMatchObject(failed);
    expect([entries('consumers'), entries('messages')]).toEqual([0, 1]);
  });

  test('keeps its count when its member dies', async () => {
    const { sim, put, calls, channels } = await setUp({ handler: failOn('bad') });
    await put('bad');
    await sim.advance(1500);
    sim.crash(channels.a);
    await sim.advance(20_000);
    expect(calls.map(({ on, attempt }) => on + attempt)).toEqual(['a1', 'a2', 'b3', 'b4']);
  });

  test.each([1, 3])('uses up its attempts by ending its process: %i tasks', async (tasks) => {
    const { sim, put, calls, channels, manager, join } = await setUp({
      tasks,
      maxAttempts: 2,
      handler: () => new Promise(() => {}),
    });
    await put('bad');
    for (const [index, name] of [...'cde'].entries()) {
      await sim.until(() => calls.length > index);
      await sim.advance(100);
      sim.crash(channels[calls[index].on]);
      await join(name);
    }
    await sim.advance(5000);
    // The first delivery is not noted.
    expect(calls.map(({ attempt }) => attempt)).toEqual([1, 1, 2]);
    expect((await manager.status()).failed).toMatchObject([
      { error: expect.stringMatching('process died'), member: calls[2].on },
    ]);
  });

  test("has the store's count of deliveries to go by, where the cluster has lost its own", async () => {
    const sim = simulate();
    const [channel, handler] = [sim.channel({ quorum: 1 }), vi.fn()];
    async function* consume() {
      yield { id: 'x', redeliveries: 5, signal: new AbortController().signal };
    }
    const processor = new MessageProcessor(channel, 'forwarder', { store: { consume }, handler });
    await channel.connect(CLUSTER);
    await sim.advance(10_000);
    expect((await processor.status()).failed).toMatchObject([{ id: 'x', attempts: 4 }]);
    expect(handler).not.toHaveBeenCalled();
  });

  test('loses no attempt to orderly stops', async () => {
    const handler = (_, { signal }) => once(signal, 'abort').then(() => signal.throwIfAborted());
    const { sim, put, calls, manager } = await setUp({ maxAttempts: 1, handler });
    await put(1);
    for (const round of range(4)) {
      await sim.until(() => calls.length > round);
      await manager.deactivate();
      expect(await manager.status()).toMatchObject({ failed: [], retrying: [] });
      await manager.activate();
    }
  });

  test.each([
    ['heeds', (signal) => once(signal, 'abort'), 1000],
    ['ignores', () => new Promise(() => {}), 2000],
  ])('runs into its time limit, with a handler that %s the signal', async (_, wait, apartMs) => {
    const handler = (_, { signal }) => wait(signal);
    const { sim, put, calls, manager } = await setUp({ timeoutMs: 1000, retryDelayMs: 0, maxAttempts: 2, handler });
    await put(1);
    await sim.advance(10_000);
    expect(calls.map(({ signal }) => signal.reason.code)).toEqual(['TIMEOUT', 'TIMEOUT']);
    expect(calls[1].at - calls[0].at).toBeCloseTo(apartMs, -2);
    expect((await manager.status()).failed).toMatchObject([{ error: expect.stringMatching('limit of 1000 ms') }]);
    await manager.discard();
  });

  test('can be discarded by its id while it has attempts left', async () => {
    const { sim, put, manager, payloads } = await setUp({ maxAttempts: Infinity, handler: failOn('bad') });
    const [id] = await put('bad', 'good');
    await sim.advance(1500);
    await manager.discard(id);
    await sim.advance(1500);
    expect(payloads()).toEqual(['bad', 'bad', 'good']);
  });

  test('can be retried, and discarded, by a manager without a store', async () => {
    const { sim, put, payloads, manager, entries } = await setUp({ maxAttempts: 2, handler: failOn('bad') });
    const [id] = await put('bad', 'good');
    await sim.advance(5000);
    expect(await manager.retry()).toEqual([id]);
    await sim.advance(5000);
    await expect(manager.discard('other')).rejects.toThrow('no failed message with the id "other"');
    expect(await manager.discard(id)).toEqual([id]);
    await sim.until(() => entries('messages') === 0);
    expect(payloads()).toEqual(['bad', 'bad', 'bad', 'bad', 'good']);
    expect(await manager.status()).toMatchObject({ active: true, failed: [], retrying: [] });
  });

  test('with unlimited attempts, is retried until deactivation interrupts it', async () => {
    const { sim, put, calls, manager, entries } = await setUp({ maxAttempts: Infinity, handler: failOn('bad') });
    await put('bad');
    await sim.until(() => calls.length === 20);
    await manager.deactivate({ timeoutMs: 100 });
    await sim.advance(5000);
    expect([calls.length, entries('consumers'), entries('messages')]).toEqual([20, 0, 1]);
  });

  test('follows new retry settings in the middle of a delay', async () => {
    const { sim, put, calls, manager } = await setUp({ retryDelayMs: 3_600_000, handler: failOn('bad') });
    await put('bad');
    await sim.advance(100);
    await manager.setRetry({ retryDelayMs: 10, maxAttempts: 6 });
    await sim.advance(1000);
    expect(calls).toHaveLength(6);
  });

  test('becomes a dead letter even if the registry cannot tell what became of a write', async () => {
    const { sim, channels, manager, put } = await setUp({
      names: 'a',
      handler: failOn(0),
      maxAttempts: 1,
      deadLetter: true,
    });
    const { registry } = channels.a;
    const transact = registry.transact.bind(registry);
    const spy = vi.spyOn(registry, 'transact').mockImplementation((transaction, options) => {
      if (!transaction.delete?.[0]?.includes('/failures/')) return transact(transaction, options);
      spy.mockRestore();
      return Promise.reject(new CoterieError('OUTCOME_UNKNOWN', 'It may or may not have been applied'));
    });
    await put(0);
    await sim.advance(100);
    expect(vi.isMockFunction(registry.transact)).toBe(false);
    expect(await manager.status()).toMatchObject({ active: true, failed: [], retrying: [] });
    expect(await drain(storeOn(channels.m, 'orders.dead'), 1)).toEqual([0]);
  });

  test('may become a dead letter, and is kept when there is no room for it', async () => {
    const options = { maxAttempts: 1, deadLetter: true, limits: { maxMessages: 1 }, handler: failOn('bad') };
    const { sim, put, payloads, manager, channels, entries } = await setUp(options);
    await put('bad', 'good', 'bad');
    await sim.advance(1000);
    expect(payloads()).toEqual(['bad', 'good', 'bad']);
    expect((await manager.status()).failed[0].error).toMatch('orders.dead holds at most');
    expect(entries('messages')).toBe(1);
    expect(await drain(storeOn(channels.m, 'orders.dead'), 1)).toEqual(['bad']);
  });
});

describe('what an operator is told', () => {
  test('all failed messages, with whole errors and their causes, and the outcome of each retry', async () => {
    const broken = new Set(['a', 'b']);
    const cause = new Error(`connect ECONNREFUSED ${'x'.repeat(2000)}`);
    async function handler(payload, _, channel) {
      // Both end at once, since the first failure stops the other task.
      await delay(channel, 500 - (sim.now % 500));
      if (broken.has(payload)) throw new TypeError('fetch failed', { cause });
    }
    const { sim, put, manager, channels } = await setUp({ tasks: 2, maxAttempts: 1, handler });
    await sim.advance(500 - (sim.now % 500));
    const [a, b] = await put('a', 'b');
    await sim.advance(1000);
    const failure = { error: `fetch failed: ${cause.message}`, retries: 0 };
    expect((await manager.status()).failed).toMatchObject([failure, failure]);

    broken.delete('a');
    const retry = (id) => operateProcessor(channels.m, { name: 'forwarder', change: { action: 'retry', id } });
    expect(describeRetried(await retry(a))).toEqual([`${a} is tried again once the processor is active`]);
    const answer = await retry(b);
    expect([failedAgain(answer), conditionOf(answer)]).toEqual([true, 'failed']);
    await sim.advance(1000);
    const { failed, retried } = await manager.status();
    expect(failed).toMatchObject([{ id: b, retries: 1 }]);
    expect(retried).toEqual([
      { id: a, outcome: 'succeeded' },
      { id: b, outcome: 'failed' },
    ]);
    broken.clear();
    expect(await retry()).toMatchObject({ active: true, retried: [{ id: b, outcome: 'succeeded' }] });
  });

  test("the queue's depth, a store that is down, and a handler that hangs until it is given a limit", async () => {
    const { sim, put, manager, channels, join } = await setUp({
      handler: (payload) => payload || new Promise(() => {}),
    });
    const condition = () => conditionOf(processorsOf(channels.m)[0]);
    const [id] = await put(0, 1, 2);
    await sim.advance(25_000);
    const stores = [...'ab'].map((member) => ({ member, connection: 'connected' }));
    expect(await manager.status()).toMatchObject({ depth: 2, hanging: [], stores });
    expect(condition()).toBe('active');
    await sim.advance(20_000);
    expect((await manager.status()).hanging).toEqual([{ id, member: 'a', attempt: 1, runningMs: 40_000 }]);
    expect(condition()).toBe('hanging');
    await manager.setRetry({ timeoutMs: 100, deadLetter: true });
    await sim.advance(10_000);
    expect(await manager.status()).toMatchObject({ depth: 0, deadLetters: 1, hanging: [] });

    const status = async () => ({ connection: 'disconnected', error: 'no route' });
    await join('c', { store: { consume() {}, status } });
    expect((await manager.status()).stores[2]).toEqual({ member: 'c', connection: 'disconnected', error: 'no route' });
    expect(condition()).toBe('store disconnected');
  });

  test('a manager with no store sends dead letters round again, and hears what went wrong', async () => {
    let handler = failOn('bad');
    const world = await setUp({ maxAttempts: 1, deadLetter: true, handler: (payload) => handler(payload) });
    const { sim, store, manager, calls, channels, processors } = world;
    for (const id of 'xyz') await store.put('bad', { id, headers: { tenant: id } });
    await sim.advance(1000);
    handler = () => {};
    await expect(manager.redrive('other')).rejects.toThrow('no dead letter with the id "other"');
    expect([await manager.redrive('y'), await manager.redrive(), await manager.redrive()]).toEqual([1, 2, 0]);
    await sim.advance(1000);
    const again = [...'yxz'].map((id) => ({ id, hasId: true, attempt: 1, headers: { tenant: id } }));
    expect(calls.slice(3)).toMatchObject(again);
    expect(channels.m.registry.peekAll('processor/forwarder/redrive')).toEqual([]);
    for (const name of 'ab') await processors[name].close();
    await expect(manager.redrive()).rejects.toMatchObject({ code: 'NOT_RUNNING' });
  });
});

test('any member lists and controls processors, with no object of its own', async () => {
  const { channels } = await setUp();
  new MessageProcessor(channels.a, '50%/off', { tasks: 3 });
  await deactivateProcessor(channels.m, 'forwarder');
  await channels.a.registry.get('anything');
  expect(processorsOf(channels.a)).toMatchObject([
    { name: '50%/off', active: true, tasks: 3, workers: [] },
    { name: 'forwarder', active: false, role: 'worker' },
  ]);
});

test('refuses bad settings', async () => {
  const { channels, manager } = await setUp({ names: '' });
  for (const options of [
    { tasks: 0 },
    { timeoutMs: 0 },
    { maxAttempts: -1 },
    { retryDelayMs: '5' },
    { task: 2 },
    { handler() {} },
  ]) {
    expect(() => new MessageProcessor(channels.m, 'other', options)).toThrow(Object.keys(options)[0]);
  }
  for (const change of [() => manager.setTasks(1.5), () => manager.setTasks(), () => manager.setRetry({ tasks: 2 })]) {
    await expect(change()).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  }
});

const seeds = range(Number(process.env.SEEDS ?? 3));

test.each(seeds)('random faults lose no message, and one task keeps order: seed %i', async (seed) => {
  const handled = [];
  const tasks = seed % 3 === 2 ? 4 : 1;
  const world = await setUp({
    names: 'abc',
    tasks,
    faults: { seed, loss: 0.02 },
    maxAttempts: Infinity,
    retryDelayMs: 50,
    async handler(payload, { signal }, channel) {
      await delay(channel, 100 * tasks);
      if (signal.aborted || !channel.lease || channel.random() < 0.3) throw new Error('not now');
      handled.push(payload);
    },
  });
  const { sim, channels, manager } = world;
  await world.put(...range(100));
  for (let round = 0; round < 10; round++) {
    const name = 'mabc'[Math.floor(4 * sim.random.next())];
    const fault = sim.random.next();
    if (fault < 0.3) sim.pause(channels[name], 4000 * sim.random.next());
    else if (fault < 0.6 || name === 'm') sim.partition([channels[name]], Object.values(channels));
    else {
      await sim.until(() => primary(Object.values(channels)));
      if (fault < 0.8) sim.crash(channels[name]);
      else await sim.run(channels[name].close());
      await world.join(name);
    }
    await sim.advance(4000 * sim.random.next());
    sim.heal();
  }
  await sim.until(() => primary(Object.values(channels)) && world.entries('messages') === 0);
  if (tasks > 1) handled.sort((a, b) => a - b);
  expect(handled.filter((payload, index) => payload !== handled[index - 1])).toEqual(range(100));
  expect(await manager.status()).toMatchObject({ active: true, retrying: [], faults: [] });
  await sim.until(() => world.entries('consumers') === tasks);
});
