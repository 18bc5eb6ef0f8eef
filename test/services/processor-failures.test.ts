import { once } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
import { conditionOf, describeRetried, failedAgain } from '../../src/client/processor.ts';
import { CoterieError, MessageProcessor } from '../../src/index.ts';
import { processorsOf } from '../../src/operator/inventory.ts';
import { operateProcessor } from '../../src/operator/processors.ts';
import { CLUSTER, simulate } from '../support/cluster.ts';
import { delay, failOn, range, setUp, storeOn } from '../support/processor.ts';
import { drain } from '../support/store-suite.ts';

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
