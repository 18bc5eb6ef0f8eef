import { describe, expect, test } from 'vitest';
import { Channel, Counter, Layer, Lock, ReplicatedMap } from '../../src/index.ts';
import { CLUSTER, cluster, LAN, namesIn, primary, recordingLogger, simulate, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { inboxOf, SEEDS, TIMEOUT_MS, upTo, viewsOf } from '../support/stage.ts';

describe('views', () => {
  test('say who joined, who left and why, and cannot be altered', async () => {
    const sim = simulate();
    const a = sim.channel({ name: 'a' });
    const views = viewsOf(a);
    await a.connect(CLUSTER);
    const rest = ['b', 'c', 'd'].map((name) => sim.channel({ name, roles: ['worker'], meta: { zone: name } }));
    for (const channel of rest) await channel.connect(CLUSTER);
    const full = a.view;
    await rest[0].close();
    await sim.until(() => namesIn(a) === 'acd');
    sim.crash(rest[1]);
    await sim.until(() => namesIn(a) === 'ad');
    sim.crash(rest[2], { silent: true });
    await sim.until(() => namesIn(a) === 'a');

    const names = (members) => members.map(({ name }) => name).join('');
    expect(views.map(({ cause, joined, left }) => `${cause} +${names(joined)} -${names(left)}`)).toEqual([
      ...['start +a -', 'join +b -', 'join +c -', 'join +d -'],
      ...['leave + -b', 'crash + -c', 'timeout + -d'],
    ]);
    expect(`${full}`).toBe(`[a|${full.id}] (4) [a, b, c, d]`);
    expect(full.coordinator).toBe(a.self);
    expect(full.members[1]).toEqual({ ...rest[0].self, roles: ['worker'], meta: { zone: 'b' } });
    const { members, joined } = full;
    expect([full, members, joined, members[1], members[1].roles, members[1].meta].every(Object.isFrozen)).toBe(true);
  });

  test('the first process on a host is ready at once, and the second takes over at once', async () => {
    const sim = simulate();
    const [a] = await cluster(sim, 'a');
    const b = sim.channel();
    await b.connect(CLUSTER);
    await b.ready();
    const { lease } = b;
    sim.crash(a);
    await sim.until(() => primary([b]));
    expect(sim.now).toBeLessThan(TIMEOUT_MS / 20);
    expect(b.lease).toBe(lease);
  });
});

describe('messages', () => {
  test('go to all, to one, or to oneself, and say which', async () => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc');
    const heard = [];
    for (const channel of [a, b, c]) {
      channel.on('message', ({ from, payload, multicast }) =>
        heard.push(`${from.name}>${channel.self.name} ${payload} ${multicast}`),
      );
    }
    await b.send('all');
    await b.send('member', { to: b.view.coordinator });
    await b.send('id', { to: c.self.id });
    await b.send('self', { to: b.self });
    await sim.advance(100);
    expect(heard.sort()).toEqual([
      'b>a all true',
      'b>a member false',
      'b>b all true',
      'b>b self false',
      'b>c all true',
      'b>c id false',
    ]);
  });

  test('keep their types, and are as they were when sent', async () => {
    const sim = simulate();
    const [a, b] = await cluster(sim, 'ab');
    const inbox = inboxOf(b);
    const payloads = () => [
      ...[undefined, null, '', 'žluťoučký 🐎', 0, -1.5, Number.NaN, 2 ** 53, 7n, -(2n ** 100n), new Date(1e12), []],
      ...[
        Buffer.from('bytes'),
        Buffer.alloc(0),
        new Set([1, 'a']),
        new Map([[{ key: 1 }, new Map()]]),
        { nested: [{ a: undefined }] },
      ],
    ];
    const sent = payloads();
    for (const payload of sent) void a.send(payload);
    sent.find(Buffer.isBuffer).fill(0);
    await sim.advance(100);
    expect(inbox).toEqual(payloads());
  });

  test('of a topic reach its listeners alone, until they stop listening', async () => {
    const sim = simulate();
    const [a, b] = await cluster(sim, 'ab');
    const [inbox, heard] = [inboxOf(b), []];
    const stop = b.topic('news').listen(({ payload }) => heard.push(payload));
    await Promise.all([a.topic('news').send(1), a.topic('sport').send(2)]);
    await sim.advance(100);
    stop();
    await a.topic('news').send(3);
    await sim.advance(100);
    expect([heard, inbox]).toEqual([[1], []]);
  });

  test('that cannot be sent are refused, and the channel goes on', async () => {
    const sim = simulate();
    const [a, b] = await cluster(sim, 'ab');
    await b.close();
    await sim.until(() => primary([a]));
    const inbox = inboxOf(a);
    const cycle = [];
    cycle.push(cycle);
    for (const [payload, options, error] of [
      [cycle, undefined, coded('INVALID_ARGUMENT', 'cannot be encoded')],
      [Symbol(), undefined, coded('INVALID_ARGUMENT', 'cannot be encoded')],
      [Buffer.alloc(100_000_001), undefined, coded('TOO_LARGE', '100000000')],
      [1, { to: b.self }, coded('MEMBER_LEFT', 'b is not in the view')],
      [1, { to: null }, coded('INVALID_ARGUMENT', 'A recipient is a member')],
      [1, { order: 'fifo' }, coded('INVALID_ARGUMENT', 'order takes')],
      [1, { order: 'total', to: a.self }, coded('INVALID_ARGUMENT', 'order takes')],
      [1, { timeoutMs: -1 }, coded('INVALID_ARGUMENT', 'timeoutMs')],
      [1, { signal: AbortSignal.abort() }, coded('ABORTED')],
    ]) {
      await expect(a.send(payload, options)).rejects.toEqual(error);
    }
    await a.send('still here');
    await sim.advance(100);
    expect(inbox).toEqual(['still here']);
  });

  test.each(['sender', 'total'])(
    'in %s order wait while the window is full, and one that gives up is never sent',
    async (order) => {
      const sim = simulate();
      const [a, b] = await cluster(sim, 'ab');
      const inbox = inboxOf(a);
      sim.pause(a, TIMEOUT_MS / 2);
      await b.send('x'.repeat(500_000), { order });
      const controller = new AbortController();
      const aborted = b.send('aborted', { order, signal: controller.signal });
      const last = b.send('last', { order });
      controller.abort();
      await expect(aborted).rejects.toEqual(coded('ABORTED'));
      await expect(b.send('late', { order, timeoutMs: 100 })).rejects.toEqual(coded('TIMEOUT'));
      await last;
      await sim.advance(TIMEOUT_MS);
      expect(inbox.slice(1)).toEqual(['last']);
    },
  );

  test('that are not awaited pile up only so far', async () => {
    const sim = simulate();
    const [a] = await cluster(sim, 'ab');
    const payload = Buffer.alloc(10_000_000);
    const sends = upTo(21).map(() => a.send(payload));
    await expect(sends.at(-1)).rejects.toEqual(coded('QUEUE_FULL', 'Await send()'));
    await sim.close();
  });
});

describe('connect() and close()', () => {
  test('refuse calls that are out of turn', async () => {
    const channel = simulate().channel();
    await expect(channel.send(1)).rejects.toEqual(coded('NOT_CONNECTED'));
    for (const name of [undefined, ' ', 'x'.repeat(201)]) {
      await expect(channel.connect(name)).rejects.toEqual(coded('INVALID_ARGUMENT', "cluster's name"));
    }
    await channel.connect(CLUSTER);
    await expect(channel.connect(CLUSTER)).rejects.toEqual(coded('INVALID_ARGUMENT', 'already'));
    await channel.close();
    for (const call of [
      () => channel.send(1),
      () => channel.connect(CLUSTER),
      () => channel.ready(),
      () => channel.registry.get('a'),
    ]) {
      await expect(call()).rejects.toEqual(coded('CLOSED'));
    }
  });

  test('a connect() that gives up leaves the channel closed', async () => {
    const channel = simulate().channel(LAN);
    await expect(channel.connect(CLUSTER, { timeoutMs: 1 })).rejects.toEqual(coded('TIMEOUT', 'connecting'));
    expect(channel.state).toBe('closed');
  });

  test.each(upTo(8))('close() at step %i of a join leaves nothing behind', async (step) => {
    const sim = simulate({ delayMs: 1 });
    const [a, b] = await cluster(sim, 'ab');
    const c = sim.channel();
    const connected = c.connect(CLUSTER).then(
      () => 'connected',
      ({ code }) => code,
    );
    await sim.advance(1.5 * step);
    await c.close();
    expect(await connected).toMatch(/^(connected|CLOSED)$/);
    await sim.advance(TIMEOUT_MS / 4);
    expect(primary([a, b])).toBe(true);
    expect(await a.registry.add('count', 1, { timeoutMs: 100 })).toBe(1);
  });

  test('close() finishes what was sent and asked, ends the lease, and happens once', async () => {
    const sim = simulate({ loss: 0.1 });
    const [a, b] = await cluster(sim, 'ab');
    const [inbox, closes, { lease }] = [inboxOf(a), [], b];
    b.on('close', (error) => closes.push(error));
    for (const index of upTo(50)) void b.send([index, 'x'.repeat(5000)], { order: index % 2 ? 'total' : 'sender' });
    const added = b.registry.add('count', 1);
    await Promise.all([b.close(), b[Symbol.asyncDispose]()]);
    expect([inbox.length, await added, closes]).toEqual([50, 1, [undefined]]);
    expect([lease.valid, lease.signal.reason]).toEqual([false, coded('LEASE_LOST', 'closed')]);
  });

  test('close() ends in bounded time when a service never stops and nobody answers', async () => {
    const sim = simulate();
    const logger = recordingLogger();
    const [a, b] = await cluster(sim, 'ab', { logger });
    b.attach({ close: () => new Promise(() => {}) });
    sim.partition([a], [b]);
    const waiting = expect(b.until(() => false, {}, 'nothing')).rejects.toEqual(coded('CLOSED'));
    await sim.run(b.close(), { timeoutMs: 45_000 });
    await waiting;
    expect(logger.lines).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('services to stop') }),
    );
  });
});

test('listeners that throw or reject are logged, and harm neither other listeners nor the stack', async () => {
  const sim = simulate();
  const logger = recordingLogger();
  const a = sim.channel({ logger });
  const map = new ReplicatedMap(a, 'settings');
  const events = ['view', 'lease', 'reset', 'message', 'close'];
  const sources = {
    ...Object.fromEntries(events.map((event) => [event, (listener) => a.once(event, listener)])),
    change: (listener) => map.on('change', listener),
    watch: (listener) => a.registry.watch('map/', listener),
    topic: (listener) => a.topic('news').listen(listener),
  };
  const heard = [];
  for (const [name, listen] of Object.entries(sources)) {
    listen(() => {
      throw new Error(name);
    });
    listen(() => Promise.reject(new Error(name)));
    listen(() => heard.push(name));
  }
  await a.connect(CLUSTER);
  await Promise.all([a.send(1), a.topic('news').send(1), map.set('key', 1)]);
  await a.close();
  await sim.advance(1);

  const names = Object.keys(sources);
  expect(heard.sort()).toEqual(names.sort());
  expect(logger.lines.flatMap(({ err }) => err?.message ?? []).sort()).toEqual([...names, ...names].sort());
});

test('a listener may send, write and close from within an event', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'a');
  const inbox = inboxOf(a);
  const b = sim.channel();
  b.once('view', () => Promise.all([b.send('hello'), b.registry.put('key', 1)]));
  b.once('message', () => b.close());
  await b.connect(CLUSTER);
  await sim.until(() => b.state === 'closed' && primary([a]));
  expect([inbox, await a.registry.get('key')]).toEqual([['hello'], 1]);
});

test('a layer that throws closes its channel with INTERNAL, and fails the simulation', async () => {
  class Faulty extends Layer {
    up(event) {
      if (event.type === 'message') throw new Error('a bug');
      super.up(event);
    }
  }
  const sim = simulate();
  const [a] = await cluster(sim, 'a', { stack: (layers) => [...layers, Faulty] });
  const closes = [];
  a.on('close', (error) => closes.push(error));
  void a.send(1);
  await expect(sim.advance(100)).rejects.toEqual(coded('INTERNAL', 'a bug'));
  expect([closes, a.lease]).toEqual([[coded('INTERNAL')], undefined]);
});

describe('status() says why a member may not act, and what would help', () => {
  test('before connect(), while all is well, and after close()', async () => {
    const channel = simulate().channel({ name: 'a' });
    expect(channel.status()).toMatchObject({ state: 'new', primary: false, reason: 'not-connected' });
    await channel.connect(CLUSTER);
    await channel.ready();
    expect(channel.status()).toMatchObject({
      state: 'connected',
      cluster: CLUSTER,
      primary: true,
      counters: { viewChanges: 1 },
    });
    expect(channel.status()).not.toHaveProperty('why');
    await channel.close();
    expect(channel.status()).toMatchObject({ state: 'closed', primary: false, reason: 'not-connected' });
  });

  test('on the small side of a split: first no lease, then a minority', async () => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', SEEDS);
    sim.partition([a, b], [c]);
    await sim.until(() => !c.lease);
    expect([c.view.primary, c.status().reason]).toEqual([true, 'no-lease']);
    await sim.until(() => together([c]));
    expect(c.status()).toMatchObject({
      reason: 'minority',
      why: expect.stringContaining(`lacks a (${a.self.address}), b (`),
    });
    await expect(c.ready({ timeoutMs: 100 })).rejects.toEqual(coded('TIMEOUT', c.status().why, c.status().help));
  });

  test('below the quorum, and while new processes settle', async () => {
    const sim = simulate();
    const [a, b] = ['a', 'b'].map((name) => sim.channel({ name, ...LAN, quorum: 2 }));
    await a.connect(CLUSTER);
    expect(a.status()).toMatchObject({ reason: 'too-few-members', why: expect.stringContaining('1 of the 2') });
    await b.connect(CLUSTER);
    expect(b.status().reason).toBe('settling');
    await b.ready({ timeoutMs: 2 * TIMEOUT_MS });
  });

  test('when the seeds do not resolve, until they do', async () => {
    const sim = simulate();
    const { dns } = sim;
    sim.dns = () => undefined;
    const a = sim.channel(SEEDS);
    await a.connect(CLUSTER);
    expect(a.status()).toMatchObject({ primary: false, help: expect.stringContaining('DNS') });
    sim.dns = dns;
    await a.ready({ timeoutMs: TIMEOUT_MS });
  });

  test('off loopback with no quorum set, where all that is exclusive refuses to start', async () => {
    const [a] = await cluster(simulate(), 'ab', LAN);
    const error = coded('NO_QUORUM_SETTING', "quorum: 'seeds'", 'quorum: n', 'voters');
    expect(a.status()).toMatchObject({ primary: false, reason: 'no-quorum-setting' });
    for (const Service of [Counter, Lock, ReplicatedMap]) expect(() => new Service(a, 'name')).toThrow(error);
    for (const call of [a.ready(), a.registry.get('key'), a.admin.forcePrimary()])
      await expect(call).rejects.toEqual(error);
  });
});

test('a channel that is never connected closes at once', async () => {
  const channel = new Channel();
  const waiting = channel.registry.put('key', 1);
  await Promise.all([channel.close(), expect(waiting).rejects.toEqual(coded('NOT_APPLIED', 'closed'))]);
});
