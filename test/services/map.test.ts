import { expect, test, vi } from 'vitest';
import { ReplicatedMap } from '../../src/index.ts';
import { CLUSTER, cluster, simulate } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';

const maps = async (names: string) =>
  (await cluster(simulate(), names)).map((channel) => new ReplicatedMap(channel, 'settings'));

test('is one map for all members, and tells each of every change', async () => {
  const [a, b] = await maps('ab');
  const changes = [];
  b.on('change', (change) => changes.push(change));
  await a.set('threads', 4);
  await b.set('threads', { least: 8 });
  expect(await a.get('threads')).toEqual({ least: 8 });
  expect([await a.delete('threads'), await a.delete('threads'), await b.has('threads')]).toEqual([true, false, false]);
  expect(changes).toEqual([
    { key: 'threads', value: 4, previous: undefined },
    { key: 'threads', value: { least: 8 }, previous: 4 },
    { key: 'threads', value: undefined, previous: { least: 8 } },
  ]);
});

test('takes any string as a key, and lists them in order', async () => {
  const [map] = await maps('a');
  const keys = ['', ' ', '/', '%', '%2F', '%252F', '%zz', '.', '0', 'a/b', '__proto__', '日本'].sort();
  const changed = [];
  map.on('change', ({ key }) => changed.push(key));
  for (const key of keys.toReversed()) await map.set(key, key);
  expect(await map.entries()).toEqual(keys.map((key) => [key, key]));
  expect(changed).toEqual(keys.toReversed());
});

test('has() tells an empty value from none', async () => {
  const [map] = await maps('a');
  await map.set('key', null);
  await expect(map.set('other', undefined)).rejects.toEqual(coded('INVALID_ARGUMENT', 'delete()'));
  expect([await map.has('key'), await map.has('other')]).toEqual([true, false]);
});

test('outlives its writer, reaches a joiner, and is apart from other maps', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'a');
  await new ReplicatedMap(a, 'settings').set('x/key', 1);
  await new ReplicatedMap(a, 'settings/x').set('key', 2);
  const b = sim.channel();
  const map = new ReplicatedMap(b, 'settings');
  await b.connect(CLUSTER);
  await a.close();
  expect(await map.entries()).toEqual([['x/key', 1]]);
});

test('refuses what it cannot hold, and keeps the old value', async () => {
  const [map] = await maps('a');
  await map.set('key', 'old');
  await expect(map.set(1, 'new')).rejects.toEqual(coded('INVALID_ARGUMENT', 'strings'));
  await expect(map.set('k'.repeat(3000), 'new')).rejects.toEqual(coded('TOO_LARGE', 'key'));
  await expect(map.set('key', 'x'.repeat(2 ** 20))).rejects.toEqual(coded('TOO_LARGE', 'value'));
  expect(await map.entries()).toEqual([['key', 'old']]);
});

test('once closed it is silent, and refuses calls', async () => {
  const [a, b] = await maps('ab');
  const changes = [];
  a.on('change', (change) => changes.push(change));
  await a.close();
  await b.set('key', 1);
  for (const call of [a.get('key'), a.set('key', 2), a.entries()]) await expect(call).rejects.toEqual(coded('CLOSED'));
  expect(changes).toEqual([]);
});

test('a map watches the registry only once somebody listens', async () => {
  const [channel] = await cluster(simulate(), 'a');
  const watch = vi.spyOn(channel.registry, 'watch');
  const map = new ReplicatedMap(channel, 'settings');
  await map.set('threads', 8);
  expect(watch).not.toHaveBeenCalled();
  map.on('change', () => {}).once('change', () => {});
  expect(watch).toHaveBeenCalledOnce();
});
