// An application that blocks its event loop, while its stack runs on.
import { expect, test, vi } from 'vitest';
import { LeaseCell } from '../../src/channel/lease-cell.ts';
import { RegistryCopy } from '../../src/channel/registry-copy.ts';
import { sleep } from '../../src/common/wait.ts';
import { Counter, Cron, LeaderElection, Lock, Shards, Singleton } from '../../src/index.ts';
import { cluster, LAN, namesIn, primary, simulate } from '../support/cluster.ts';
import { Stage } from '../support/stage.ts';

const SETTINGS = {
  'one host': {},
  'a majority': { ...LAN, quorum: 2 },
  'a database': { ...LAN, database: 'postgres://simulated/test', arbiterLeaseMs: 3000 },
};

async function elected(options = {}, names = 'abc') {
  const sim = simulate();
  const channels = await cluster(sim, names, options);
  const elections = channels.map((channel) => new LeaderElection(channel));
  await sim.advance(100);
  return {
    sim,
    channels,
    elections,
    leaders: () => names.replace(/./g, (name, at) => (elections[at].isLeader ? name : '')),
  };
}

async function timed(sim, promise) {
  const startedAt = sim.now;
  await sim.run(promise);
  return sim.now - startedAt;
}

test.each(Object.entries(SETTINGS))('with %s, a block of 10 s ends nothing and slows nobody', async (_, options) => {
  const { sim, channels, elections } = await elected(options);
  const [a, b, c] = channels;
  const [{ term }, { view }] = [elections[0], c];
  for (const blocked of [a, b]) {
    sim.busy(blocked, 10_000);
    await sim.advance(5000);
    const count = () => new Counter(c, 'jobs', { volatile: !c.durable }).increment();
    expect(await timed(sim, new Lock(c, 'report').run(count))).toBeLessThan(20);
    expect([...c.blocked]).toEqual([blocked.self.id]);
    await sim.advance(5500);
  }
  expect(elections[0].term).toBe(term);
  expect(c.view).toBe(view);
  expect(c.blocked.size).toBe(0);
});

test('a lone member renews the lease of its arbiter while it is blocked', async () => {
  const { sim, channels, elections } = await elected(SETTINGS['a database'], 'a');
  const { term } = elections[0];
  sim.busy(channels[0], 20_000);
  await sim.advance(21_000);
  expect(elections[0].term).toBe(term);
});

test('a cron job that computes for longer than the failure time-out is not aborted', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'ab');
  const aborted = [];
  new Cron(a, 'report', '*/5 * * * * *', async ({ signal }) => {
    sim.busy(a, 3000);
    await sleep(a.clock, 1);
    aborted.push(signal.aborted);
  });
  await sim.until(() => aborted.length === 3);
  expect(aborted).toEqual([false, false, false]);
});

test('a first copy of the registry shows nothing until it is whole', () => {
  const copy = new RegistryCopy();
  const shown = () => [copy.get('a')?.key, copy.keys(''), copy.list('').length];
  for (const key of 'ab') copy.stage([{ key, value: 1, version: 1, owner: undefined }]);
  expect(shown()).toEqual([undefined, [], 0]);
  expect(copy.commit([])).toHaveLength(2);
  copy.stage(['a']);
  expect(shown()).toEqual(['a', ['a', 'b'], 2]);
});

test('a failover passes over a blocked successor, which takes its turn when it wakes', async () => {
  const { sim, channels, leaders } = await elected();
  sim.busy(channels[1], 10_000);
  await sim.advance(1000);
  sim.crash(channels[0]);
  await sim.advance(50);
  expect(leaders()).toBe('c');
  await sim.advance(10_000);
  expect(leaders()).toBe('b');
});

test.each([{ position: 1 }, { random: true }, { choose: (providers) => providers.at(-1) }])(
  'under the policy %o a block ends no term, and a free seat goes to a provider that is awake',
  async (policy) => {
    const sim = simulate();
    const channels = await cluster(sim, 'abcd');
    const start = vi.fn();
    const singletons = channels.map((channel) => new Singleton(channel, 'mailer', { start, policy }));
    await sim.advance(100);
    start.mockClear();
    for (const channel of channels) {
      sim.busy(channel, 2000);
      await sim.advance(2500);
    }
    expect(start).not.toHaveBeenCalled();

    const holder = singletons.findIndex(({ isPrimary }) => isPrimary);
    const awake = channels.findLastIndex((_, at) => at !== holder);
    for (const [at, channel] of channels.entries()) if (at !== holder && at !== awake) sim.busy(channel, 10_000);
    await sim.advance(1000);
    sim.crash(channels[holder]);
    await sim.advance(100);
    expect(singletons[awake].isPrimary).toBe(true);
  },
);

test('a blocked provider keeps its shards, and gets no more', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc');
  const running = [a, b, c].map((channel) => {
    const own = new Set();
    new Shards(channel, 'tenants', { count: 12, start: (shard) => own.add(shard), stop: (shard) => own.delete(shard) });
    return own;
  });
  await sim.advance(500);
  sim.busy(b, 10_000);
  await sim.advance(1000);
  sim.crash(a);
  await sim.advance(200);
  expect([running[1].size, running[2].size]).toEqual([4, 8]);
});

test('a blocked waiter lets others take the lock first, and a blocked holder keeps it', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc');
  const log = [];
  const take = (channel) =>
    new Lock(channel, 'report').run(async () => {
      log.push(`${channel.self.name} takes`);
      await sleep(channel.clock, 100);
      log.push(`${channel.self.name} frees`);
    });
  const runs = [];
  for (const channel of [a, b, c]) {
    runs.push(take(channel));
    await sim.advance(10);
  }
  sim.busy(a, 3000);
  sim.busy(b, 10_000);
  await sim.run(Promise.all(runs));
  expect(log).toEqual(['a takes', 'a frees', 'c takes', 'c frees', 'b takes', 'b frees']);
});

test.each([...Object.keys(SETTINGS).map((name) => [name, 'abc']), ['one host', 'ab']])(
  'with %s of %s, an application that hangs loses its term after maxBlockedMs, and the margin is kept',
  async (setting, names) => {
    const { sim, channels, leaders } = await elected({ ...SETTINGS[setting], maxBlockedMs: 5000 }, names);
    const [a, b] = channels;
    const { lease } = a;
    sim.busy(a, 60_000);
    await sim.advance(5000);
    expect(leaders()).toBe('a');
    await sim.advance(500);
    expect(leaders()).toBe('');
    await sim.until(() => leaders() === 'b', { timeoutMs: 15_000 });
    expect(sim.now - sim.trueTime(a, lease.endsAt)).toBeGreaterThan(0.2 * a.failureTimeoutMs);
    await sim.until(() => primary(channels));
    expect([lease.valid, lease.signal.aborted, namesIn(b)]).toEqual([false, true, `${names.slice(1)}a`]);
  },
);

test('a lease that ended unseen stays ended, and the next comes after the loss of the entries', async () => {
  const { sim, channels, elections, leaders } = await elected();
  const [a, b, c] = channels;
  const [{ lease }, { term }] = [a, elections[0]];
  await a.registry.put('mine', 1, { owned: true });
  const seen = [];
  a.on('view', ({ members }) => seen.push(members.length));
  a.on('lease', () => seen.push(a.registry.peek('mine')));
  sim.busy(a, 20_000);
  sim.partition([a], [b, c]);
  await sim.advance(6000);
  sim.heal();
  await sim.until(() => b.view.members.length === 3);
  await sim.advance(2000);
  expect([lease.valid, a.lease, seen]).toEqual([false, undefined, []]);
  await sim.until(() => a.lease);
  expect([term.signal.aborted, leaders()]).toEqual([true, 'b']);
  expect(seen.slice(-3)).toEqual([1, 3, undefined]);
});

test('a lease that one side has seen end is not extended by the other', () => {
  const stack = LeaseCell.until(100);
  const application = new LeaseCell(stack.memory);
  expect([stack.extend(50, 200), application.remainingMs(150)]).toEqual([true, 50]);
  expect([application.remainingMs(200), stack.extend(199, 300), application.remainingMs(0)]).toEqual([0, false, 0]);
  expect(application.endsAt).toBe(200);
});

test('a blocked receiver slows its sender and loses nothing, while the registry and views go on', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc');
  const got = [];
  a.on('message', ({ payload }) => got.push(payload.readUInt32BE()));
  sim.busy(a, 15_000);
  let sent = 0;
  const sending = (async () => {
    for (const bytes = Buffer.alloc(1000); sent < 5000; sent++) {
      bytes.writeUInt32BE(sent);
      await b.send(bytes);
    }
  })();
  await sim.advance(10_000);
  expect(sent).toBeLessThan(2500);
  expect(await timed(sim, b.registry.put('key', 1))).toBeLessThan(20);
  sim.crash(c);
  await sim.advance(100);
  expect(namesIn(b)).toBe('ab');
  await sim.run(sending);
  await sim.until(() => got.length === 5000);
  expect(got).toEqual(Array.from({ length: 5000 }, (_, index) => index));
});

test('changes that pile up for a blocked application are merged by key', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab', { ...LAN, quorum: 1, maxDatagramBytes: 60_000 });
  const seen = [];
  a.registry.watch('key/', ({ key, entry }) => seen.push([key, entry?.value[0]]));
  sim.busy(a, 5000);
  for (let round = 0; round < 25; round++) await b.registry.put('key/large', Buffer.alloc(1_000_000, round));
  await b.registry.put('key/brief', 'x');
  await b.registry.delete('key/brief');
  await sim.advance(5000);
  expect(seen.length).toBeLessThan(20);
  expect([seen[0], seen[1], seen.at(-1)]).toEqual([0, 1, 24].map((round) => ['key/large', round]));
});

test('a large transaction is handed over in slices, and shows all at once', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  const put = Array.from({ length: 10_000 }, (_, index) => ({ key: `many/${index}`, value: index }));
  let heard = 0;
  a.registry.watch('many/', () => heard++);
  const [counts, shown] = [new Set(), new Set()];
  void b.registry.transact({ put });
  await sim.until(() => {
    counts.add(heard);
    shown.add(`${Boolean(a.registry.peek('many/0'))} ${Boolean(a.registry.peek('many/9999'))}`);
    return heard === put.length;
  });
  expect(counts.size).toBeGreaterThan(5);
  expect([...shown]).toEqual(['false false', 'true true']);
});

test('the copy of the registry shows nothing of what is staged', () => {
  const entry = (key, value) => ({ key, value, version: value, owner: undefined });
  const copy = new RegistryCopy();
  copy.commit([entry('a', 1), entry('b', 1)]);
  copy.stage(['a', entry('b', 2), entry('c', 2), entry('b', 3)]);
  expect(copy.list('')).toEqual([entry('a', 1), entry('b', 1)]);
  expect(copy.commit([]).map(({ previous }) => previous?.value)).toEqual([1, 1, undefined, 2]);
  expect(copy.list('')).toEqual([entry('b', 3), entry('c', 2)]);
});

test('without the thread, a blocked application is a paused process', async () => {
  const { sim, channels, leaders } = await elected({ thread: false });
  sim.busy(channels[0], 10_000);
  await sim.advance(4000);
  expect(leaders()).toBe('b');
});

test.each(Object.keys(SETTINGS))(
  'with %s, a hung member that hears of an exit, and by TCP, holds nobody up',
  async (name) => {
    const stage = new Stage({ ...SETTINGS[name], thread: true, maxBlockedMs: 1000 });
    const { sim, recorder, tap, probe } = stage;
    const [a, b, c, d] = await stage.cluster('abcd');
    await stage.contend(a, b);
    recorder.send(b, 'direct', 300_000, a.self);
    await sim.advance(1000);
    sim.busy(a, 30_000);
    await sim.until(() => !a.lease);
    const heard = new Set();
    tap.onFrame = ({ at, frame }) => void (at === 'a' && heard.add(frame.type));
    probe.onStep = ({ member, step }) => void (member === 'a' && heard.add(step));
    recorder.send(b, 'direct', 300_000, a.self);
    stage.crash(d);
    await sim.advance(100);
    expect(heard).toEqual(new Set(['segment', 'prepare', 'report']));
    await sim.until(() => stage.holder === 'b', { timeoutMs: 20_000 });
    await stage.untilPrimary(a, b, c);
    expect(stage.broken()).toEqual([]);
  },
);
