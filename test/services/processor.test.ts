import { describe, expect, test } from 'vitest';
import { CoterieError, MessageProcessor } from '../../src/index.ts';
import { processorsOf } from '../../src/operator/inventory.ts';
import { deactivateProcessor } from '../../src/services/processor/control.ts';
import { primary } from '../support/cluster.ts';
import { delay, range, setUp } from '../support/processor.ts';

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
