import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { Rpc, Shards } from '../../src/index.ts';
import { shardsOf } from '../../src/operator/shards.ts';
import { balance } from '../../src/services/shards/allocation.ts';
import { Random } from '../../src/testing/random.ts';
import { CLUSTER, cluster, primary, recordingLogger, simulate } from '../support/cluster.ts';

/** Providers with these names. `starts` gets each term, and `overlaps` each shard that started while it ran. */
async function tenants(names: string, count: number, optionsOf = (_channel) => ({})) {
  const sim = simulate();
  const logger = recordingLogger();
  const channels = await cluster(sim, names, { logger });
  const [starts, overlaps, running, all] = [[], [], new Map(), []];
  const provide = (channel) => {
    const { start, stop, ...rest } = optionsOf(channel);
    const shards = new Shards(channel, 'tenants', {
      count,
      ...rest,
      start(shard, term) {
        if (running.has(shard) && sim.isRunning(running.get(shard))) overlaps.push(shard);
        running.set(shard, channel);
        starts.push({ shard, member: channel.self.name, ...term });
        return start?.(shard);
      },
      async stop(shard) {
        await stop?.(shard);
        running.delete(shard);
      },
    });
    all.push([channel, shards]);
    return shards;
  };
  const join = async (name) => {
    const channel = sim.channel({ name, logger });
    const shards = provide(channel);
    await channel.connect(CLUSTER);
    return shards;
  };
  /** How many each has, once nothing moves. */
  const spread = async (afterMs = 1000) => {
    await sim.advance(afterMs);
    expect(overlaps).toEqual([]);
    return all.flatMap(([channel, shards]) => (sim.isRunning(channel) ? shards.owned.length : []));
  };
  const shards = channels.map(provide);
  await spread();
  return { sim, channels, shards, starts, join, spread, logger };
}

test('a join or a loss moves the fewest shards, and each stops before it starts elsewhere', async () => {
  const slow = ({ clock }) => ({ stop: (shard) => sleep(clock, 3 * shard) });
  const { sim, channels, starts, join, spread } = await tenants('abc', 100, slow);
  expect(await spread()).toEqual([34, 33, 33]);
  let before = starts.length;
  await join('d');
  expect(await spread()).toEqual([25, 25, 25, 25]);
  expect(starts.length - before).toBe(25);
  expect(starts.find(({ signal }) => signal.aborted).signal.reason.code).toBe('STEPPED_DOWN');
  before = starts.length;
  sim.crash(channels[0]);
  expect(await spread()).toEqual([34, 33, 33]);
  expect(starts.length - before).toBe(25);
  for (let shard = 0; shard < 100; shard++) {
    const tokens = starts.flatMap((term) => (term.shard === shard ? term.token : []));
    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
  }
});

test('the plan is even, takes the fewest moves, and stays the same while they are made in any order', () => {
  const random = new Random(1);
  for (let round = 0; round < 300; round++) {
    const providers = [...'abcde'].slice(0, random.pick([1, 2, 3, 5]));
    const owners = Array.from({ length: random.pick([1, 4, 7, 23]) }, () => random.pick([...'aabcz', undefined]));
    const planned = balance(owners, providers);
    const countIn = (list) => providers.map((id) => list.filter((owner) => owner === id).length);
    const shares = countIn(planned).sort((a, b) => b - a);
    expect(planned).not.toContain(undefined);
    expect(shares[0] - shares.at(-1)).toBeLessThanOrEqual(1);
    const held = countIn(owners).sort((a, b) => b - a);
    const mostKept = held.reduce((sum, count, rank) => sum + Math.min(count, shares[rank]), 0);
    const moving = () => [...owners.keys()].filter((shard) => owners[shard] !== planned[shard]);
    expect(moving()).toHaveLength(owners.length - mostKept);
    while (moving().length > 0) {
      const shard = random.pick(moving());
      owners[shard] = owners[shard] ? undefined : planned[shard];
      expect(balance(owners, providers)).toEqual(planned);
    }
  }
});

test('shards that stop with their lease start again where they were', async () => {
  const { sim, channels, shards, spread } = await tenants('abc', 30);
  const before = shards.map(({ owned }) => owned);
  sim.pause(channels[0], 1750);
  await sim.until(() => !channels[1].lease);
  expect([shards[1].owned, shards[1].ownerOf('acme')]).toEqual([[], undefined]);
  await sim.until(() => primary(channels));
  await spread();
  expect(shards.map(({ owned }) => owned)).toEqual(before);
});

test('a failover of 10,000 shards takes one write from each survivor', async () => {
  const { sim, channels, spread } = await tenants('abcde', 10_000);
  const written = [];
  channels[1].registry.watch('shards/', ({ entry }) => entry && written.push(channels[1].member(entry.owner).name));
  sim.crash(channels[4]);
  expect(await spread()).toEqual([2500, 2500, 2500, 2500]);
  expect(written.sort()).toEqual([...'abcd']);
});

test('any member finds the owner of a key, to call it', async () => {
  const { sim, channels, shards } = await tenants('ab', 256);
  for (const [index, channel] of channels.entries()) {
    new Rpc(channel, 'tenants', { owns: (key) => shards[index].owns(key) });
  }
  const caller = sim.channel({ name: 'q' });
  const [lookup, rpc] = [new Shards(caller, 'tenants', { count: 256 }), new Rpc(caller, 'tenants')];
  expect(lookup.ownerOf('acme')).toBeUndefined();
  await caller.connect(CLUSTER);
  for (const key of ['acme', 'globex', '', 42]) {
    expect(await rpc.call(await lookup.waitForOwner(key), 'owns', key)).toBe(true);
    expect(shards.filter((one) => one.termOf(key))).toHaveLength(1);
  }
  // The first four bytes of SHA-256("abc") are ba7816bf.
  expect([lookup.shardOf('abc'), lookup.shardOf(42), lookup.owned]).toEqual([0xbf, lookup.shardOf('42'), []]);
  await Promise.all(shards.map((one) => one.close()));
  await sim.advance(10);
  await expect(lookup.waitForOwner('acme', { timeoutMs: 50 })).rejects.toMatchObject({ code: 'TIMEOUT' });
  expect(await caller.registry.list('shards/')).toEqual([]);
});

test('a shard whose start throws is tried again, and shows as failing until then', async () => {
  let broken = true;
  const start = (shard) => {
    if (broken && shard === 1) throw new Error('no database', { cause: new Error('refused') });
  };
  const { channels, starts, spread } = await tenants('a', 3, () => ({ start }));
  expect(await spread(10_000)).toEqual([2]);
  expect(starts).toHaveLength(2 + 6);
  const why = 'start() fails for 1 on a: no database: refused';
  expect(shardsOf(channels[0])).toMatchObject([{ state: 'failing', owned: 2, why }]);
  broken = false;
  expect(await spread(10_000)).toEqual([3]);
  expect(shardsOf(channels[0])).toMatchObject([{ state: 'running', owned: 3 }]);
});

test('one slow stop holds up only its own shard when a provider closes', async () => {
  const stuck = ({ clock }) => ({ stop: (shard) => sleep(clock, shard === 0 ? 5000 : 0) });
  const { sim, shards, spread } = await tenants('ab', 8, stuck);
  const closed = shards[0].close();
  expect(await spread()).toEqual([0, 7]);
  await sim.run(closed);
  expect(await spread()).toEqual([0, 8]);
});

test('a provider with another count waits until the old shards have all stopped', async () => {
  const optionsOf = ({ self, clock }) => ({ count: self.name === 'a' ? 4 : 8, stop: (n) => sleep(clock, 500 * n) });
  const { shards, spread, logger } = await tenants('ab', 0, optionsOf);
  expect(await spread()).toEqual([4, 0]);
  expect(shards[1].ownerOf('acme').name).toBe('a');
  expect(logger.lines.filter(({ message }) => message.includes('the count 8 here, but 4 on a'))).toHaveLength(1);
  void shards[0].close();
  expect(await spread(1200)).toEqual([0, 0]);
  expect(await spread()).toEqual([0, 8]);
});

test('bad options and keys are refused', () => {
  const channel = simulate().channel();
  for (const options of [undefined, {}, { count: 0 }, { count: '8' }, { count: 1e6 }, { count: 1, start: 1 }]) {
    expect(() => new Shards(channel, 'x', options)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
  }
  const shards = new Shards(channel, 'x', { count: 2 });
  for (const key of [undefined, {}, Number.NaN]) expect(() => shards.owns(key)).toThrow('A key is a string or');
});
