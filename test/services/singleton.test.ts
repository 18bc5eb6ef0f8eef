import { describe, expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { LeaderElection, listSingletons, resignSingleton, Singleton, setSingletonPolicy } from '../../src/index.ts';
import { CLUSTER, cluster, LAN, primary, recordingLogger, simulate } from '../support/cluster.ts';

/** Members with these names. Those in capitals only query. `log` gets +a as `start` begins, and -a as `stop` ends. */
async function mailers(names: string, optionsOf = (_channel) => ({}), channelOptions = {}) {
  const sim = simulate();
  const logger = recordingLogger();
  const channels = await cluster(sim, names, { logger, ...channelOptions });
  const log = [];
  const provide = (channel) => {
    const { name } = channel.self;
    if (name < 'a') return new Singleton(channel, 'mailer');
    const { start, stop, ...rest } = optionsOf(channel);
    return new Singleton(channel, 'mailer', {
      value: () => name,
      ...rest,
      start(term) {
        log.push(`+${name}`);
        return start?.(term);
      },
      async stop() {
        await stop?.();
        log.push(`-${name}`);
      },
    });
  };
  const singletons = channels.map(provide);
  const running = () => singletons.flatMap(({ isPrimary, primaryProvider }) => (isPrimary ? primaryProvider.name : []));
  const logged = (level, text) => logger.lines.filter((line) => line.level === level && line.message.includes(text));
  const settled = async () => {
    await sim.advance(100);
    return running().join('');
  };
  await settled();
  return { sim, channels, singletons, provide, log, logged, running, settled };
}

const namesOf = (members) => members.map(({ name }) => name).join('');

test('one provider runs it, and every member knows which, logs it and is told of a change', async () => {
  const { sim, channels, singletons, log, logged, settled } = await mailers('Qabc');
  expect(log).toEqual(['+a']);
  for (const { primaryProvider, providers } of singletons)
    expect([primaryProvider.name, namesOf(providers)]).toEqual(['a', 'abc']);
  expect(logged('info', 'a is elected for the singleton mailer')).toHaveLength(4);
  const told = [];
  singletons[0].on('provider', (member) => told.push(member?.name));
  sim.crash(channels[1]);
  expect(await settled()).toBe('b');
  expect(told).toEqual([undefined, 'b']);
  expect(namesOf(singletons[0].providers)).toBe('bc');
});

test('many singletons share a channel, whatever their names', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'ab');
  const names = ['x', 'x/seat', 'x%2Fseat', '__proto__'];
  const [first] = channels.map((channel) =>
    names.map(
      (name, position) => new Singleton(channel, name, { value: () => channel.self.name, policy: { position } }),
    ),
  );
  await sim.advance(100);
  expect(await Promise.all(first.map((singleton) => singleton.getValue()))).toEqual([...'abab']);
  expect((await listSingletons(channels[1])).map(({ name }) => name).sort()).toEqual(names.sort());
});

test('of two providers on one member, one runs', async () => {
  const { channels, singletons, provide, log, settled } = await mailers('a');
  const second = provide(channels[0]);
  await settled();
  expect([singletons[0].isPrimary, second.isPrimary].sort()).toEqual([false, true]);
  expect(namesOf(second.providers)).toBe('a');
  await singletons[0].close();
  await settled();
  expect([second.isPrimary, log.at(-1)]).toEqual([true, '+a']);
});

describe('policies', () => {
  test.each([
    [{ position: -1 }, 'c'],
    [{ position: 4 }, 'b'],
    [{ position: -6 }, 'a'],
    [{ prefer: ['z', ' c ', 'b'] }, 'c'],
    [{ prefer: ['z'], position: 1 }, 'b'],
    [(providers) => providers.find(({ name }) => name === 'b'), 'b'],
    [{ prefer: ['c'], choose: ([oldest]) => oldest }, 'c'],
    [() => undefined, ''],
  ])('%o chooses %j', async (policy, chosen) => {
    const { settled } = await mailers('abc', () => ({ policy }));
    expect(await settled()).toBe(chosen);
  });

  test('a better-placed provider takes over when it arrives, after the last has stopped', async () => {
    const { sim, provide, log } = await mailers('ab', () => ({ policy: { prefer: ['c', 'a'] } }));
    const late = sim.channel({ name: 'c' });
    provide(late);
    await late.connect(CLUSTER);
    await sim.advance(100);
    expect(log).toEqual(['+a', '-a', '+c']);
  });

  test("with different policies, the oldest provider's counts", async () => {
    const policies = { a: { position: 1 }, b: (providers) => providers.at(-1), c: { random: true }, d: {} };
    const { sim, channels, settled } = await mailers('abcd', ({ self }) => ({ policy: policies[self.name] }));
    expect(await settled()).toBe('b');
    sim.crash(channels[0]);
    expect(await settled()).toBe('d');
    await channels[1].close();
    expect(await settled()).toMatch(/^[cd]$/);
  });

  test('random is drawn again when the providers change, and only then', async () => {
    const { sim, channels, provide, singletons, log, settled } = await mailers('abc', () => ({
      policy: { random: true },
    }));
    const drawn = new Set();
    for (let round = 0; round < 25; round++) {
      await singletons[2].close();
      singletons[2] = provide(channels[2]);
      drawn.add(await settled());
    }
    expect([...drawn].sort()).toEqual([...'abc']);
    const { length } = log;
    await sim.channel().connect(CLUSTER);
    await sim.advance(5000);
    expect(log).toHaveLength(length);
  });

  test('a function that keeps its choice does not restart the service when others come and go', async () => {
    const { channels, log, settled } = await mailers('abc', () => ({ policy: (all) => all.at(-1) }));
    const { length } = log;
    await channels[0].close();
    expect([await settled(), log.length]).toEqual(['c', length]);
  });

  test.each([() => JSON.parse('{'), () => 'b', async ([, b]) => b])(
    'a faulty function is logged: %s',
    async (policy) => {
      const { logged, settled } = await mailers('ab', () => ({ policy }));
      expect(await settled()).toBe('a');
      expect(logged('error', 'The policy of the singleton mailer failed')).not.toEqual([]);
    },
  );

  test('below its quorum it runs nowhere, which is logged and emitted', async () => {
    const { channels, singletons, logged, settled } = await mailers('aQ', () => ({ policy: { quorum: 2 } }));
    const events = [];
    singletons[1].on('quorum', (reached) => events.push(reached));
    await expect(singletons[1].getValue()).rejects.toMatchObject({
      code: 'NOT_RUNNING',
      message: expect.stringContaining('1 of the 2'),
    });
    const second = new Singleton(channels[1], 'mailer', { start() {} });
    expect(await settled()).toBe('a');
    expect(logged('warn', 'just reached its quorum')).toHaveLength(3);
    await second.close();
    expect(await settled()).toBe('');
    expect(logged('warn', 'lost its quorum')).toHaveLength(2);
    expect(events).toEqual([true, false]);
  });

  test('setPolicy works from a member that only queries, outlives restarts, and null undoes it', async () => {
    const { sim, channels, singletons, provide, settled } = await mailers('Qab');
    await singletons[0].setPolicy({ quorum: 3 });
    expect(await settled()).toBe('');
    await singletons[0].setPolicy({ position: -1 });
    expect(await settled()).toBe('b');
    const again = sim.restart(channels[1]);
    singletons[1] = provide(again);
    await again.connect(CLUSTER);
    expect(await settled()).toBe('a');
    await singletons[0].setPolicy(null);
    expect(await settled()).toBe('b');
  });

  test.each([
    [{ policy: { prefer: 'a' } }, /prefer takes a list/],
    [{ policy: { prefer: [''] } }, /prefer takes a list/],
    [{ policy: { prefer: Array(257).fill('a') } }, /up to 256 names/],
    [{ policy: { position: 0.5 } }, /position takes/],
    [{ policy: { quorum: 0 } }, /quorum takes/],
    [{ policy: { random: 'yes' } }, /random takes/],
    [{ policy: { random: true, position: 1 } }, /only one of/],
    [{ policy: { prefers: ['a'] } }, /no prefers/],
    [{ policy: 'random' }, /is an object/],
    [{ start: true }, /start takes a function/],
    [{ quorum: 2 }, /no option quorum/],
  ])('case %# is refused: $1', (options, message) => {
    expect(() => new Singleton(simulate().channel(), 'mailer', options)).toThrow(message);
  });

  test('setPolicy refuses what it cannot store, and changes nothing', async () => {
    const { singletons, log } = await mailers('ab');
    for (const policy of [([, b]) => b, undefined, { quorum: -1 }])
      await expect(singletons[0].setPolicy(policy)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    expect(log).toEqual(['+a']);
  });
});

describe('the life cycle', () => {
  test.each(['policy', 'resign', 'close', 'leave'])('a stop of 5 s ends before the next start: %s', async (how) => {
    const { sim, channels, singletons, log } = await mailers('ab', ({ clock }) => ({ stop: () => sleep(clock, 5000) }));
    if (how === 'policy') await singletons[1].setPolicy({ position: 1 });
    if (how === 'resign') await singletons[1].resign();
    if (how === 'close') await singletons[0].close();
    if (how === 'leave') await channels[0].close();
    await sim.until(() => singletons[1].isPrimary);
    expect(log).toEqual(['+a', '-a', '+b']);
  });

  test('the signal fires, start ends, and only then does stop run', async () => {
    const steps = [];
    const { singletons } = await mailers('a', ({ clock }) => ({
      async start({ signal }) {
        signal.addEventListener('abort', () => steps.push('signal'));
        await sleep(clock, 1000);
        steps.push('started');
      },
      stop: () => steps.push('stop'),
    }));
    await singletons[0].close();
    expect(steps).toEqual(['signal', 'started', 'stop']);
  });

  test('a stop that hangs is reported, and holds up the next until its member has left', async () => {
    const { sim, channels, singletons, log, logged } = await mailers('ab', () => ({
      stop: () => new Promise(() => {}),
    }));
    await expect(singletons[0].close()).rejects.toMatchObject({ code: 'TIMEOUT' });
    expect(logged('error', 'has not stopped 10000 ms after')).toHaveLength(1);
    expect(log).toEqual(['+a']);
    await channels[0].close();
    await sim.until(() => singletons[1].isPrimary);
  });

  test('a stop that throws is logged, and the next starts', async () => {
    const { singletons, logged, settled } = await mailers('ab', () => ({ stop: () => JSON.parse('{') }));
    await singletons[0].close();
    expect([await settled(), logged('error', 'stop() of the singleton mailer').length]).toEqual(['b', 1]);
  });

  test('a start that throws passes the turn on, and does not unseat the one that works', async () => {
    const { sim, log } = await mailers('abc', ({ self }) => ({ start: () => self.name === 'c' || JSON.parse('{') }));
    await sim.advance(10_000);
    expect(log).toEqual(['+a', '-a', '+b', '-b', '+c']);
  });

  test.each(['a', 'ab'])('while every start of %s throws, each backs off, until one works', async (names) => {
    const tries = [];
    const { sim, singletons } = await mailers(names, ({ self, clock }) => ({
      start() {
        if (self.name === 'a') tries.push(clock.now());
        if (tries.length < 6) throw new Error('not yet');
      },
    }));
    await sim.until(() => tries.length === 6);
    const gaps = tries.slice(1).map((at, index) => Math.round((at - tries[index]) / 50) * 50);
    expect(gaps).toEqual([250, 500, 1000, 2000, 4000]);
    expect(await singletons[0].getValue()).toBe('a');
  });

  test('resign hands over from a preferred provider, for as long as the successor stays', async () => {
    const { sim, channels, singletons, running, settled } = await mailers('abcQ', () => ({
      policy: { prefer: ['a'] },
    }));
    const turns = [];
    for (let turn = 0; turn < 4; turn++) {
      await singletons[3].resign();
      await sim.advance(3000);
      turns.push(...running());
    }
    expect(turns).toEqual([...'bcab']);
    sim.crash(channels[1]);
    expect(await settled()).toBe('a');
    await singletons[0].resign();
    await singletons[0].setPolicy(null);
    expect(await settled()).toBe('a');
  });

  test('the only provider starts again when it resigns', async () => {
    const { singletons, log, settled } = await mailers('a');
    await singletons[0].resign();
    await settled();
    expect(log).toEqual(['+a', '-a', '+a']);
  });

  test('a provider that is closed while cut off is not chosen afterwards', async () => {
    const { sim, channels, singletons, settled } = await mailers('abc');
    sim.pause(channels[0], 1750);
    await sim.until(() => !channels[1].lease);
    await singletons[1].close();
    await sim.until(() => primary(channels));
    await singletons[0].close();
    expect([await settled(), namesOf(singletons[2].providers)]).toEqual(['c', 'c']);
  });

  test('closing leaves nothing in the registry, and no listener of its own on the channel', async () => {
    const { channels, singletons, provide } = await mailers('abQ', () => ({ policy: ([oldest]) => oldest }));
    await singletons[2].resign();
    await Promise.all(singletons.map((singleton) => singleton.close()));
    expect(await channels[0].registry.list('singleton/')).toEqual([]);
    const listeners = (channel) => channel.eventNames().map((name) => [name, channel.listenerCount(name)]);
    const shared = channels.map(listeners);
    await Promise.all(channels.map((channel) => provide(channel).close()));
    expect(channels.map(listeners)).toEqual(shared);
    await expect(singletons[0].getValue()).rejects.toMatchObject({ code: 'CLOSED' });
  });
});

describe('getValue', () => {
  test.each([false, true])('waits through a failover (silent: %s)', async (silent) => {
    const { sim, channels, singletons } = await mailers('abQ');
    expect(await singletons[2].getValue()).toBe('a');
    const asked = singletons[2].getValue();
    sim.crash(channels[0], { silent });
    expect(await Promise.all([asked, singletons[2].getValue()])).toEqual(['b', 'b']);
  });

  test('waits for connect, and for start to end', async () => {
    const sim = simulate();
    const channel = sim.channel();
    let state = 'starting';
    const start = async () => {
      await sleep(channel.clock, 500);
      state = 'started';
    };
    const asked = new Singleton(channel, 'mailer', { start, value: () => state }).getValue();
    await channel.connect(CLUSTER);
    expect(await asked).toBe('started');
  });

  test('says when there is no provider', async () => {
    const { singletons } = await mailers('Q');
    await expect(singletons[0].getValue()).rejects.toMatchObject({ code: 'NOT_RUNNING' });
    await expect(singletons[0].resign()).rejects.toMatchObject({ code: 'NOT_RUNNING' });
  });

  test('times out on the side of a split that is not primary, and says why', async () => {
    const { sim, channels, singletons } = await mailers('abQ');
    sim.partition(channels.slice(0, 2), [channels[2]]);
    const error = await singletons[2].getValue({ timeoutMs: 5000 }).catch((thrown) => thrown);
    expect([error.code, singletons[2].primaryProvider]).toEqual(['TIMEOUT', undefined]);
    expect(error.message).toContain(channels[2].status().why);
  });

  test.each([
    [
      () => Promise.reject(Object.assign(new RangeError('empty'), { code: 'E_EMPTY' })),
      { name: 'RangeError', code: 'E_EMPTY' },
    ],
    [undefined, { code: 'NO_HANDLER' }],
  ])('passes on an error of the provider: %s', async (value, error) => {
    const { singletons } = await mailers('aQ', () => ({ value }));
    await expect(singletons[1].getValue()).rejects.toMatchObject(error);
  });
});

describe('under faults', () => {
  test('after a stall that ends leases but changes no view, it runs again under a new token', async () => {
    const { sim, channels, singletons, log } = await mailers('abc', () => ({ policy: { prefer: ['b', 'a'] } }));
    const [{ view }, { token }] = [channels[1], singletons[1].term];
    log.length = 0;
    sim.pause(channels[0], 1750);
    await sim.advance(4000);
    expect([channels[1].view, log]).toEqual([view, ['-b', '+b']]);
    expect(singletons[1].term.token).toBeGreaterThan(token);
  });

  test('a preferred provider that is back but still stopping does not unseat its successor', async () => {
    const options = ({ self, clock }) => ({
      policy: { prefer: ['a'] },
      stop: () => self.name === 'a' && sleep(clock, 9000),
    });
    const { sim, channels, log, settled } = await mailers('abc', options);
    sim.pause(channels[0], 3000);
    await sim.advance(3000);
    await sim.until(() => primary(channels));
    expect(await settled()).toBe('b');
    await sim.advance(9000);
    expect(log).toEqual(['+a', '+b', '-a', '-b', '+a']);
  });

  test('twenty splits and heals, some killing the winner, never show two providers and end with one', async () => {
    const { sim, channels, singletons, provide, running } = await mailers('abcde', undefined, { ...LAN, quorum: 3 });
    const watch = (done) =>
      sim.until(() => {
        if (running().length > 1) throw new Error(`It runs on ${running()}`);
        return done();
      });
    for (let round = 0; round < 20; round++) {
      const minority = [channels[round % 5], channels[(round + 2) % 5]];
      sim.partition(
        minority,
        channels.filter((channel) => !minority.includes(channel)),
      );
      await watch(() => minority.every(({ view }) => !view.primary) && running().length === 1);
      if (round % 3 === 0) {
        const winner = singletons.findIndex(({ isPrimary }) => isPrimary);
        channels[winner] = sim.restart(channels[winner]);
        singletons[winner] = provide(channels[winner]);
        void channels[winner].connect(CLUSTER);
      }
      sim.heal();
      await watch(() => primary(channels) && running().length === 1 && singletons[0].providers.length === 5);
    }
    await sim.advance(100);
    expect(singletons.map(({ primaryProvider }) => primaryProvider.name)).toEqual(Array(5).fill(running()[0]));
  });
});

test('an operator lists, steers and hands over from a member with no such service', async () => {
  const { sim, channels, settled } = await mailers('ab', () => ({ policy: { prefer: ['a'] } }));
  const elections = channels.map((channel) => new LeaderElection(channel));
  const operator = sim.channel({ name: 'operator' });
  await operator.connect(CLUSTER);
  expect((await resignSingleton(operator, 'default', { kind: 'election' })).name).toBe('b');
  await setSingletonPolicy(operator, ' mailer ', { position: 1 });
  expect(await settled()).toBe('b');
  const both = { primaryProvider: { name: 'b' }, providers: [{ name: 'a' }, { name: 'b' }] };
  expect(await listSingletons(operator)).toMatchObject([
    { kind: 'singleton', name: 'mailer', policy: { position: 1 }, overridden: true, ...both },
    { kind: 'election', name: 'default', token: elections[1].term.token, overridden: false, ...both },
  ]);
});

test('one that is closed while it runs nowhere leaves nothing in the registry', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  const [first, second] = [a, b].map(
    (channel) => new Singleton(channel, 'pair', { start() {}, policy: { quorum: 2 } }),
  );
  const failing = new Singleton(a, 'failing', { start: () => Promise.reject(new Error('no')) });
  await sim.until(() => first.isPrimary);
  await second.close();
  await sim.advance(100);
  await Promise.all([first.close(), failing.close()]);
  expect(await a.registry.list('singleton/')).toEqual([]);
});

describe('the status', () => {
  const statusOn = async (channel) => (await listSingletons(channel))[0];

  test('says at every moment that it is failing, with the causes, until a start succeeds', async () => {
    let broken = true;
    const refused = new AggregateError([new Error('connect ECONNREFUSED ::1:25')]);
    const { sim, channels } = await mailers('abQ', ({ clock }) => ({
      async start() {
        await sleep(clock, 20);
        if (broken) throw new TypeError('fetch failed', { cause: refused });
      },
    }));
    const why = 'it is failing. start() threw on a, b: fetch failed: connect ECONNREFUSED ::1:25';
    for (let step = 0; step < 100; step++) {
      expect(await statusOn(channels[2])).toMatchObject({ state: 'failing', why });
      await sim.advance(10);
    }
    broken = false;
    await sim.advance(5000);
    expect(await statusOn(channels[2])).toMatchObject({ state: 'running' });
  });

  test('says that it is below its quorum', async () => {
    const { channels } = await mailers('ab', () => ({ policy: { quorum: 3 } }));
    const why = 'it is below its quorum: it has 2 of the 3 providers that it needs';
    expect(await statusOn(channels[0])).toMatchObject({ state: 'below-quorum', why });
  });
});
