import { expect, test, vi } from 'vitest';
import { ReplicatedMap } from '../../src/index.ts';
import { CLUSTER, cluster, primary, simulate } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { upTo, withVoters } from '../support/stage.ts';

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

test('update() is atomic across members, and one map does not fight itself', async () => {
  const all = await maps('abc');
  const add = vi.fn((count = 0) => count + 1);
  const results = await Promise.all(all.flatMap((map) => upTo(30).map(() => map.update('stock', add))));
  expect(results.sort((a, b) => a - b)).toEqual(upTo(90).map((index) => index + 1));
  expect(add.mock.calls.length).toBeLessThanOrEqual(3 * 90);
});

test('update() deletes for undefined, and a function that throws or is slow harms no other', async () => {
  const [map] = await maps('a');
  await map.set('key', 1);
  await expect(map.update('key', () => JSON.parse('bad'))).rejects.toThrow(SyntaxError);
  let finish: (value: number) => void;
  const slow = map.update('key', () => new Promise((resolve) => (finish = resolve)));
  await expect(map.update('key', () => 3, { timeoutMs: 100 })).rejects.toEqual(coded('NOT_APPLIED'));
  finish(2);
  expect([await slow, await map.update('key', () => undefined), await map.has('key')]).toEqual([2, undefined, false]);
});

test('an entry expires on time on every member, whatever their wall clocks say', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'abc');
  const [a, b, c] = channels.map((channel) => new ReplicatedMap(channel, 'sessions'));
  const changes = [];
  b.on('change', (change) => changes.push(change));
  sim.skew(channels[0], 1e9);
  sim.skew(channels[2], -1e9);
  await Promise.all([c.set('read', 1, { ttlMs: 100 }), c.set('unread', 2, { ttlMs: 20_000 })]);
  await sim.advance(90);
  expect(await a.get('read')).toBe(1);
  await sim.advance(20);
  expect(await c.entries()).toEqual([['unread', 2]]);
  sim.crash(channels[0]);
  await sim.advance(19_800);
  expect(changes).toHaveLength(3);
  await sim.advance(500);
  expect(changes.at(-1)).toEqual({ key: 'unread', value: undefined, previous: 2 });
});

test('set() replaces an expiry, update() keeps it, and delete() leaves none behind', async () => {
  const sim = simulate();
  const [channel] = await cluster(sim, 'a');
  const map = new ReplicatedMap(channel, 'sessions');
  for (const key of ['kept', 'renewed', 'lasting', 'reborn', 'deleted']) await map.set(key, 1, { ttlMs: 1000 });
  await map.update('kept', () => 2);
  await map.update('renewed', () => 2, { ttlMs: 3000 });
  await map.set('lasting', 2);
  await Promise.all([map.delete('reborn'), map.update('reborn', () => 2), map.delete('deleted')]);
  expect((await channel.registry.list('map:sessions/')).map(({ key }) => key.slice(13))).toEqual(['kept', 'renewed']);
  await sim.advance(1000);
  expect(await map.update('kept', (value) => value)).toBeUndefined();
  expect((await map.entries()).map(([key]) => key)).toEqual(['lasting', 'reborn', 'renewed']);
  for (const ttlMs of [0, -1, NaN, '5']) await expect(map.set('key', 1, { ttlMs })).rejects.toThrow('ttlMs takes');
});

test.each([
  ['crash', 11_000],
  ['close', 3000],
])('time adds up when all voters %s again and again', async (how, upMs) => {
  const sim = simulate();
  let channels = await cluster(sim, 'abc', withVoters('abc'));
  let [map] = channels.map((channel) => new ReplicatedMap(channel, 'sessions'));
  await map.set('key', 1, { ttlMs: 3.5 * upMs });
  const seen = [];
  for (let round = 0; round < 5; round++) {
    await sim.advance(upMs);
    seen.push(await map.has('key'));
    if (how === 'close') await Promise.all(channels.map((channel) => channel.close()));
    else for (const channel of channels) sim.crash(channel);
    channels = channels.map((channel) => sim.restart(channel));
    [map] = channels.map((channel) => new ReplicatedMap(channel, 'sessions'));
    await Promise.all(channels.map((channel) => channel.connect(CLUSTER)));
    await sim.until(() => primary(channels));
  }
  expect([...seen.slice(0, 2), seen[4]]).toEqual([true, true, false]);
});

test('a large map is listed over several turns, as it was at one instant', async () => {
  const sim = simulate();
  const [channel] = await cluster(sim, 'a');
  const map = new ReplicatedMap(channel, 'large');
  const keys = upTo(12_000).map(String).sort();
  await channel.registry.transact({ put: keys.map((key) => ({ key: `map/large/${key}`, value: 'old' })) });
  const peek = channel.registry.peek.bind(channel.registry);
  let written = false;
  vi.spyOn(channel.registry, 'peek').mockImplementationOnce((key) => {
    const writes = [map.set('9998', 'new'), map.delete('9999'), map.set('99990', 'new')];
    void Promise.all(writes).then(() => (written = true));
    return peek(key);
  });
  const entries = await map.entries();
  expect([written, entries.length, entries.slice(-2).flat()]).toEqual([true, 12_000, ['9998', 'old', '9999', 'old']]);
});

test('an expiry of a later format is left to the members that can read it', async () => {
  const sim = simulate();
  const [channel] = await cluster(sim, 'a');
  const map = new ReplicatedMap(channel, 'sessions');
  await map.set('key', 1, { ttlMs: 100 });
  await channel.registry.put('map:sessions/key', { format: 2, ttlMs: 100 });
  await sim.advance(1000);
  expect(await map.get('key')).toBe(1);
});
