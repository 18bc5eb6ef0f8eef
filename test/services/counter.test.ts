import { expect, test } from 'vitest';
import { Counter, Lock, ReplicatedMap } from '../../src/index.ts';
import { cluster, LAN, simulate } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { upTo } from '../support/stage.ts';

const counters = async (names: string) =>
  (await cluster(simulate({ jitterMs: 1 }), names)).map((channel) => new Counter(channel, 'jobs'));

test('starts at 0, and is one number for all members', async () => {
  const [a, b] = await counters('ab');
  expect([await a.get(), await b.increment(), await a.add(10), await b.decrement()]).toEqual([0, 1, 11, 10]);
  await a.set(-5);
  expect(await b.get()).toBe(-5);
});

test('hands out each value once', async () => {
  const all = await counters('abc');
  const values = await Promise.all(upTo(300).map((index) => all[index % 3].increment()));
  expect(values.sort((a, b) => a - b)).toEqual(upTo(300).map((index) => index + 1));
});

test('compareAndSet() compares values: one racer wins, and a rewrite of the same value fails nobody', async () => {
  const [a, b, c] = await counters('abc');
  const won = await Promise.all([a, b, c].map((counter, index) => counter.compareAndSet(0, index + 1)));
  expect(won.filter(Boolean)).toHaveLength(1);
  const value = await a.get();
  expect(value).toBe(won.indexOf(true) + 1);
  expect(await Promise.all([b.compareAndSet(value, 9), b.add(0)])).toEqual([true, value]);
});

test('stays within the safe integers', async () => {
  const [a] = await counters('a');
  for (const sign of [1, -1]) {
    await a.set(sign * Number.MAX_SAFE_INTEGER);
    await expect(a.add(sign)).rejects.toEqual(coded('OUT_OF_RANGE', 'jobs'));
    expect(await a.get()).toBe(sign * Number.MAX_SAFE_INTEGER);
  }
  await expect(a.set(2 ** 53)).rejects.toEqual(coded('OUT_OF_RANGE'));
  for (const bad of [0.5, '1', Number.NaN, undefined, 1n]) {
    for (const call of [a.add(bad), a.set(bad), a.compareAndSet(0, bad)])
      await expect(call).rejects.toEqual(coded('INVALID_ARGUMENT'));
  }
});

test('names never reach into each other', async () => {
  const [channel] = await cluster(simulate(), 'a');
  const names = ['a', 'A', 'a/value', 'a%2Fvalue', 'a/', '__proto__'];
  expect(await Promise.all(names.map((name) => new Counter(channel, name).increment()))).toEqual(names.map(() => 1));
});

test('once closed it refuses calls, and the value stays', async () => {
  const [a, b] = await counters('ab');
  await a.increment();
  await a.close();
  for (const call of [a.increment(), a.get(), a.set(1), a.compareAndSet(1, 2)])
    await expect(call).rejects.toEqual(coded('CLOSED'));
  expect(await b.get()).toBe(1);
});

test.each([Counter, Lock, ReplicatedMap])('$name needs a channel and a name', (Service) => {
  expect(() => new Service('jobs')).toThrow(coded('INVALID_ARGUMENT', 'Channel'));
  for (const name of [undefined, '', 'x'.repeat(201)]) {
    expect(() => new Service(simulate().channel(), name)).toThrow(coded('INVALID_ARGUMENT', 'name'));
  }
});

test.each([Counter, ReplicatedMap])('where no state is kept, $name must say that it may start over', (Service) => {
  const channel = simulate().channel({ ...LAN, quorum: 1 });
  const choices = /keeps no state, so the \w+ jobs.*database, or voters and dataDir.*volatile: true/;
  expect(() => new Service(channel, 'jobs')).toThrow(choices);
  expect(() => new Service(channel, 'jobs', { volatile: 'false' })).toThrow('takes true or false');
  expect(() => new Service(channel, 'jobs', { volatil: true })).toThrow('has no option volatil');
  expect(new Service(channel, 'jobs', { volatile: true }).name).toBe('jobs');
});

test('only what is volatile is answered while the storage is away', async () => {
  const sim = simulate();
  const [channel] = await cluster(sim, 'a');
  const wait = { timeoutMs: 500 };
  const [hits, cache] = [Counter, ReplicatedMap].map((Service) => new Service(channel, 'hits', { volatile: true }));
  sim.arbiter.reachedBy = () => false;
  await Promise.all([hits.set(1, wait), cache.set('gone', 1, { ...wait, ttlMs: 1 }), cache.set('key', 1, wait)]);
  await sim.advance(5);
  const counts = [await hits.increment(wait), await hits.compareAndSet(2, 5, wait), await hits.get(wait)];
  expect(counts).toEqual([2, true, 5]);
  expect(await cache.update('key', (value) => value + 1, wait)).toBe(2);
  expect([await cache.entries(wait), await cache.delete('key', wait)]).toEqual([[['key', 2]], true]);
  await expect(new Counter(channel, 'invoice').increment(wait)).rejects.toEqual(coded('OUTCOME_UNKNOWN'));
});
