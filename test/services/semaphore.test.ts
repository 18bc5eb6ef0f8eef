import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { Lock, Semaphore } from '../../src/index.ts';
import { queuesOf } from '../../src/operator/locks.ts';
import { cluster, simulate } from '../support/cluster.ts';

/** One caller on the member of each letter in turn. They hold on until they are let go. */
async function callers(order: string, permitsOf = (_name) => 2) {
  const sim = simulate();
  const channels = await cluster(sim, 'abc');
  const holds = new Map();
  for (const [index, name] of [...order].entries()) {
    const channel = channels['abc'.indexOf(name)];
    const hold = ({ token }) => new Promise((letGo) => holds.set(index, { token, letGo }));
    new Semaphore(channel, 'exports', { permits: permitsOf(name) }).run(hold).catch(() => {});
    await sim.advance(10);
  }
  const admitted = async () => {
    await sim.advance(100);
    return [...holds.keys()];
  };
  return { sim, channels, holds, admitted };
}

test('callers get the permits in order, whichever holder lets go or dies', async () => {
  const { sim, channels, holds, admitted } = await callers('abccba');
  expect(await admitted()).toEqual([0, 1]);
  const waiters = [{ member: 'c', count: 2 }, { member: 'b' }, { member: 'a' }];
  expect(queuesOf(channels[2], 'semaphore')).toMatchObject([{ permits: 2, held: 2, waiting: 4, waiters }]);
  holds.get(1).letGo();
  expect(await admitted()).toEqual([0, 1, 2]);
  sim.crash(channels[2]);
  expect(await admitted()).toEqual([0, 1, 2, 4]);
  const tokens = [...holds.values()].map(({ token }) => token);
  expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
});

test('no holder sees more holders than it stated', async () => {
  const { holds, admitted } = await callers('abaa', (name) => (name === 'b' ? 1 : 3));
  expect(await admitted()).toEqual([0]);
  holds.get(0).letGo();
  expect(await admitted()).toEqual([0, 1]);
  holds.get(1).letGo();
  expect(await admitted()).toEqual([0, 1, 2, 3]);
});

test('one try fails only when every permit is taken, and a lock of the same name is apart', async () => {
  const { channels } = await callers('a');
  const semaphore = new Semaphore(channels[1], 'exports', { permits: 2 });
  const once = { timeoutMs: 0 };
  const third = () => semaphore.run(() => {}, once);
  await expect(semaphore.run(third, once)).rejects.toThrow('The semaphore exports is taken');
  expect(await new Lock(channels[1], 'exports').run(() => 'free', once)).toBe('free');
});

test('a holder that is cut off loses its permit', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc');
  const held = new Semaphore(c, 'exports', { permits: 2 }).run(({ signal }) => {
    sim.partition([a, b], [c]);
    return sleep(c.clock, Infinity, signal);
  });
  await expect(held).rejects.toMatchObject({ code: 'LOCK_LOST' });
});

test('permits must be a whole number', () => {
  const channel = simulate().channel();
  for (const options of [undefined, 3, {}, { permits: 0 }, { permits: 1.5 }, { permits: 1, limit: 2 }]) {
    expect(() => new Semaphore(channel, 'x', options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
  }
});
