import { describe, expect, test } from 'vitest';
import { CLUSTER, cluster, primary, simulate, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { SEEDS, TIMEOUT_MS, upTo } from '../support/stage.ts';

const MB = 2 ** 20;

test('what one member writes, the next read on any member sees', async () => {
  const [a, b] = (await cluster(simulate(), 'ab')).map(({ registry }) => registry);
  const version = await a.put('key', { list: [1n] });
  expect(await b.getEntry('key')).toEqual({ key: 'key', value: { list: [1n] }, version, owner: undefined });
  expect(await b.put('other', null)).toBeGreaterThan(version);
  expect([await b.delete('key'), await a.delete('key'), await a.get('key')]).toEqual([true, false, undefined]);
});

test('list() gives the keys with a prefix, in order, wherever the prefix ends', async () => {
  const [{ registry }] = await cluster(simulate(), 'a');
  const keys = ['', 'a', 'a/', 'a/b', 'a/b/c', 'a/bc', 'ab', 'b/a', '__proto__', 'é/1'].sort();
  for (const key of keys.toReversed()) await registry.put(key, 1);
  for (const prefix of [...keys, 'a/b/', 'c']) {
    const wanted = keys.filter((key) => key.startsWith(prefix));
    expect((await registry.list(prefix)).map(({ key }) => key)).toEqual(wanted);
    expect(registry.peekAll(prefix).map(({ key }) => key)).toEqual(wanted);
  }
});

test('bytes keep their type, on the writer, on a member that follows, and on one that joins later', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'ab');
  const value = [Buffer.from('buffer'), new Uint8Array([1]), new Float64Array([0.5])];
  await channels[0].registry.put('key', value);
  const joiner = sim.channel();
  await joiner.connect(CLUSTER);
  for (const { registry } of [...channels, joiner]) expect(await registry.get('key')).toStrictEqual(value);
});

test('a reader cannot alter the state', async () => {
  const [{ registry }] = await cluster(simulate(), 'a');
  await registry.put('key', Buffer.from('kept'));
  (await registry.get<Buffer>('key')).fill(0);
  registry.peek<Buffer>('key').value.fill(0);
  expect(`${await registry.get('key')}`).toBe('kept');
});

test('of those who compare and set at once, one wins', async () => {
  const channels = await cluster(simulate(), 'abc');
  const race = (version) =>
    Promise.all(channels.map(({ registry, self }) => registry.compareAndSet('key', version, self.name)));
  const first = (await race(undefined)).filter(Boolean);
  expect(first).toHaveLength(1);
  expect((await race(first[0])).filter(Boolean)).toHaveLength(1);
});

test('a transaction makes all its writes or none', async () => {
  const [{ registry }] = await cluster(simulate(), 'a');
  const version = await registry.put('from', 1);
  const move = (guess) =>
    registry.transact({ if: [{ key: 'from', version: guess }], delete: ['from'], put: [{ key: 'to', value: 1 }] });
  expect(await move(version + 1)).toBeUndefined();
  expect(await registry.list('')).toMatchObject([{ key: 'from' }]);
  const moved = await move(version);
  expect(await registry.list('')).toMatchObject([{ key: 'to', version: moved }]);
});

test("a member's operations apply in the order of the calls: before connect(), and across a failover", async () => {
  const sim = simulate({ jitterMs: 1 });
  const [a] = await cluster(sim, 'ab');
  const c = sim.channel();
  const sums = upTo(10).map(() => c.registry.add('count', 1));
  await c.connect(CLUSTER);
  for (const index of upTo(90)) {
    sums.push(c.registry.add('count', 1));
    if (index === 40) sim.crash(a);
    await sim.advance(0.2);
  }
  expect(await Promise.all(sums)).toEqual(upTo(100).map((index) => index + 1));
});

test('a watch sees each change under its prefix, and an owned entry goes with its owner', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  const seen = [];
  const stop = a.registry.watch('w/', ({ key, previous, entry }) => seen.push([key, previous?.value, entry?.value]));
  await b.registry.put('w/kept', 1);
  await b.registry.put('elsewhere', 1);
  await b.registry.add('w/kept', 1);
  await b.registry.put('w/owned', 'b', { owned: true });
  expect((await a.registry.getEntry('w/owned')).owner).toBe(b.self.id);
  sim.crash(b);
  await sim.until(() => primary([a]));
  expect(await a.registry.list('w/')).toMatchObject([{ key: 'w/kept' }]);
  stop();
  await a.registry.delete('w/kept');
  expect(seen).toEqual([
    ['w/kept', undefined, 1],
    ['w/kept', 1, 2],
    ['w/owned', undefined, 'b'],
    ['w/owned', 'b', undefined],
  ]);
});

test.each([10, 100_000])(
  'a member that was cut off catches up with values of %i bytes before its next lease',
  async (bytes) => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', { ...SEEDS, maxDatagramBytes: 60_000 });
    await c.registry.put('doomed', 1);
    await c.registry.put('owned', 1, { owned: true });
    sim.partition([a, b], [c]);
    await sim.until(() => primary([a, b]) && together([c]));
    await a.registry.delete('doomed');
    for (const index of upTo(50)) await a.registry.put('large', Buffer.alloc(bytes, index));

    const watched = new Set();
    c.registry.watch('', ({ key }) => watched.add(key));
    const atLease = new Promise((resolve) =>
      c.once('lease', () => resolve(c.registry.peekAll('').map(({ key, value }) => [key, value[0]]))),
    );
    sim.heal();
    expect(await sim.run(atLease)).toEqual([['large', 49]]);
    expect(watched).toEqual(new Set(['doomed', 'owned', 'large']));
  },
);

test('an operation that gives up says whether it may have been applied', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc', SEEDS);
  sim.block([a, b], [c]);
  const wait = { timeoutMs: 100 };
  await expect(c.registry.add('count', 1, wait)).rejects.toEqual(coded('OUTCOME_UNKNOWN'));
  await expect(c.registry.get('count', wait)).rejects.toEqual(coded('NOT_APPLIED'));
  await sim.until(() => together([c]));

  const calledAt = sim.now;
  await expect(c.registry.add('count', 10)).rejects.toEqual(coded('NOT_APPLIED', c.status().why));
  expect(sim.now - calledAt).toBeCloseTo(5 * TIMEOUT_MS, -1);
  const controller = new AbortController();
  const aborted = c.registry.add('count', 100, { signal: controller.signal });
  controller.abort();
  await expect(aborted).rejects.toMatchObject({ code: 'NOT_APPLIED', cause: { code: 'ABORTED' } });

  sim.heal();
  expect(await c.registry.get('count')).toBe(1);
});

describe('limits', () => {
  test('bad input is refused with no time passing, and nothing is written', async () => {
    const sim = simulate();
    const [{ registry }] = await cluster(sim, 'ab');
    const large = (key) => ({ key: `${key}`, value: Buffer.alloc(MB - 10) });
    const { now } = sim;
    for (const [call, error] of [
      [() => registry.get(7), coded('INVALID_ARGUMENT', 'key')],
      [() => registry.put('\ud800', 1), coded('INVALID_ARGUMENT', 'key')],
      [() => registry.put('k'.repeat(2049), 1), coded('TOO_LARGE', '2048')],
      [() => registry.put('key', Buffer.alloc(MB)), coded('TOO_LARGE', `${MB}`)],
      [() => registry.put('key', Symbol()), coded('INVALID_ARGUMENT', 'encoded')],
      [() => registry.put('key', 1, { timeoutMs: '5' }), coded('INVALID_ARGUMENT', 'timeoutMs')],
      [() => registry.add('key', 0.5), coded('INVALID_ARGUMENT', '0.5')],
      [() => registry.add('key', 2 ** 53), coded('OUT_OF_RANGE')],
      [() => registry.transact({ put: upTo(5).map(large) }), coded('TOO_LARGE', `${4 * MB}`)],
      [() => registry.transact({ put: [{ key: 'a', value: 1 }], delete: ['a'] }), coded('INVALID_ARGUMENT', 'once')],
    ]) {
      await expect(call()).rejects.toEqual(error);
    }
    expect(sim.now).toBe(now);
    expect(await registry.list('')).toEqual([]);
  });

  test('only a number can be added to', async () => {
    const [{ registry }] = await cluster(simulate(), 'a');
    await registry.put('text', '1');
    await expect(registry.add('text', 1)).rejects.toEqual(coded('INVALID_ARGUMENT', '"text"'));
    expect(await registry.get('text')).toBe('1');
  });

  test('a full registry refuses to grow, but still takes owned entries and makes room', async () => {
    const [{ registry }] = await cluster(simulate(), 'a');
    const value = Buffer.alloc(MB - 10);
    for (const index of upTo(63)) await registry.put(`${index}`, value);
    await expect(registry.put('more', value)).rejects.toEqual(coded('REGISTRY_FULL', `${64 * MB}`));
    await registry.put('owned', value, { owned: true });
    await registry.put('0', value);
    await registry.transact({ delete: ['0', 'owned'] });
    expect(await registry.put('more', value)).toBeGreaterThan(0);
  });

  test('operations that are not awaited pile up only so far', async () => {
    const { registry } = simulate().channel();
    const value = Buffer.alloc(MB - 10);
    const puts = upTo(128).map(() => registry.put('key', value).catch((error) => error));
    expect(await puts.at(-1)).toEqual(coded('QUEUE_FULL', 'Await'));
  });
});

test('watchBatches tells of the changes that arrive together in one call', async () => {
  const [{ registry }] = await cluster(simulate(), 'a');
  const batches = [];
  const unwatch = registry.watchBatches('x/', (changes) => batches.push([...changes].map(({ entry }) => entry?.value)));
  await registry.transact({ put: ['x/1', 'y/1', 'x/2'].map((key) => ({ key, value: key })) });
  await registry.delete('x/1');
  await registry.put('y/2', 0);
  unwatch();
  await registry.delete('x/2');
  expect(batches).toEqual([['x/1', 'x/2'], [undefined]]);
});

test('-0 comes back as -0', async () => {
  const [a, b] = await cluster(simulate(), 'ab');
  await a.registry.put('zero', -0);
  expect(await b.registry.get('zero')).toBe(-0);
});

test('additions in a row are one change, and each has its own outcome', async () => {
  const [a, { registry }] = await cluster(simulate(), 'ab');
  const most = Number.MAX_SAFE_INTEGER;
  const seen = [];
  a.registry.watch('', ({ key, entry }) => seen.push([key, entry.value]));
  const calls = [
    ...[1, most, 2, most - 3, 1, -most].map((amount) => registry.add('x', amount)),
    registry.get('x'),
    registry.add('x', 5),
    registry.add('y', 6),
  ];
  const outcomes = await Promise.all(calls.map((call) => call.catch(({ code }) => code)));
  expect(outcomes).toEqual([1, 'OUT_OF_RANGE', 3, most, 'OUT_OF_RANGE', 0, 0, 5, 6]);
  expect(seen).toEqual([
    ['x', 0],
    ['x', 5],
    ['y', 6],
  ]);
});
