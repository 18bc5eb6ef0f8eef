// Paths that are narrow, slow, long or lossy, and firewalls in front of the TCP port.
import { describe, expect, test } from 'vitest';
import { cluster, LAN, namesIn, primary, simulate } from '../support/cluster.ts';
import { inboxOf, TIMEOUT_MS, upTo, viewsOf, withVoters } from '../support/stage.ts';

const MB = 1_000_000;
const QUORUM = { ...LAN, quorum: 2 };
const pattern = (bytes: number) => Buffer.alloc(bytes, 'no two segments alike, as the length of this is prime..');
const pathOf = (from, to) => from.status().counters.paths.find(({ id }) => id === to.self.id);

/** Sends so many bytes in messages of 10 kB. Gives the time until all readers have them, and what the sender sent. */
async function transfer(sim, sender, readers, bytes: number, options = {}) {
  const [message, count, startedAt] = [pattern(10_000), bytes / 10_000, sim.now];
  const seen = { whole: 0, sentBytes: 0, largest: 0 };
  const onMessage = ({ payload }) => message.equals(payload) && seen.whole++;
  for (const reader of readers) reader.on('message', onMessage);
  const stop = sim.intercept((packet) => {
    if (packet.from !== sender.self.name || (packet.multicast && packet.to !== readers[0].self.name)) return;
    seen.sentBytes += packet.bytes.length;
    seen.largest = Math.max(seen.largest, packet.bytes.length);
  });
  const sent = Promise.all(upTo(count).map(() => sender.send(message, options)));
  await sim.until(() => seen.whole === count * readers.length);
  await sent;
  stop();
  for (const reader of readers) reader.off('message', onMessage);
  return { ...seen, tookMs: sim.now - startedAt };
}

describe('path size', () => {
  test.each([
    ['a', 1280, 1252],
    ['b', 1280, 1252],
    ['c', 576, 512],
  ])('the link of %s narrows to %i bytes in use: packets shrink, and nobody is lost', async (name, mtu, fits) => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', withVoters('abc'));
    const narrow = { a, b, c }[name];
    await b.registry.put('key', pattern(100_000));
    const views = viewsOf(a);
    sim.link(narrow, { mtu });
    for (const _ of upTo(5)) await b.registry.put('key', pattern(5000));
    await transfer(sim, b, [a, c], MB / 2);
    await sim.advance(TIMEOUT_MS);
    expect(views).toEqual([]);
    expect(pathOf(b, narrow === b ? a : narrow).datagramBytes).toBe(fits);
    const { retransmissions } = b.status().counters;
    await transfer(sim, b, [a, c], MB / 10);
    expect(b.status().counters.retransmissions).toBe(retransmissions);
  });

  test('packets grow to jumbo frames, and again when a narrow path has widened', async () => {
    const sim = simulate({ tcp: false, delayMs: 1 });
    const [a, b, c] = await cluster(sim, 'abc', { ...QUORUM, maxDatagramBytes: 8972 });
    sim.link(c, { mtu: 1500 });
    await sim.until(() => pathOf(a, c)?.datagramBytes < 8972);
    expect([b, c].map((other) => pathOf(a, other))).toMatchObject([
      { name: 'b', datagramBytes: 8972, roundTripMs: 2 },
      { name: 'c', datagramBytes: 1472, maxDatagramBytes: 8972 },
    ]);
    await transfer(sim, a, [b, c], MB / 10);
    sim.link(c);
    await sim.advance(60_000);
    expect((await transfer(sim, a, [b, c], MB)).sentBytes).toBeLessThan(1.03 * MB);
    await sim.advance(60_000);
    expect(pathOf(a, c).datagramBytes).toBe(8972);
  });

  test('multicast takes a narrower way than unicast: its packets shrink too', async () => {
    const sim = simulate({ delayMs: 1 });
    const [a, b, c] = await cluster(sim, 'abc', QUORUM);
    await transfer(sim, a, [b, c], MB / 10);
    await sim.advance(TIMEOUT_MS);
    sim.intercept(({ multicast, bytes }) => !multicast || bytes.length <= 1000);
    await transfer(sim, a, [b, c], MB / 2);
    await sim.advance(TIMEOUT_MS);
    expect(await transfer(sim, a, [b, c], MB / 10)).toMatchObject({ largest: 900 });
  });

  test("a dead sender's multicasts are passed on over a path that has narrowed", async () => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', QUORUM);
    const [first, second] = [b, c].map(inboxOf);
    sim.block([a], [c]);
    await a.send(pattern(20_000));
    await sim.until(() => first.length === 1);
    sim.link(c, { mtu: 576 });
    sim.crash(a);
    await sim.until(() => primary([b, c]));
    expect(second).toEqual([pattern(20_000)]);
  });

  test.each([
    ['a', 'bc'],
    ['b', 'ac'],
  ])('the link of %s carries little more than heartbeats: it goes, and stays out until mended', async (name, rest) => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', withVoters('abc'));
    const bad = { a, b }[name];
    const views = viewsOf(c);
    sim.link(bad, { mtu: 400 });
    for (const _ of upTo(20)) {
      for (const channel of [a, b]) channel.registry.put('key', pattern(3000)).catch(() => {});
      await sim.advance(TIMEOUT_MS);
    }
    expect([namesIn(c), c.view.primary, views.length]).toEqual([rest, true, 1]);
    sim.link(bad);
    await sim.until(() => primary([a, b, c]));
  });
});

describe('congestion', () => {
  test.each([
    ['multicast', 2000],
    ['multicast', 32],
    ['UDP', 2000],
    ['TCP', 2000],
  ])(
    '10 Mbit and 50 ms of delay, by %s, with %i kB of queue: fast, frugal, and no lease ends',
    async (way, queueKb) => {
      const sim = simulate({ delayMs: 50, tcp: way === 'TCP' });
      const all = await cluster(sim, 'abc', QUORUM);
      const [a, b, c] = all;
      const leases = all.map(({ lease }) => lease);
      sim.link(a, { bitsPerSecond: 10e6, queueBytes: queueKb * 1000 });
      const [readers, options] = way === 'multicast' ? [[b, c], {}] : [[b], { to: b.self }];
      const moving = transfer(sim, a, readers, 5 * MB, options);
      await sim.advance(2500);
      const askedAt = sim.now;
      await c.registry.put('key', 'small');
      const writeMs = sim.now - askedAt;
      const { tookMs, sentBytes } = await moving;
      expect((5 * MB * 8) / (tookMs / 1000)).toBeGreaterThan(0.7 * 10e6);
      expect(sentBytes).toBeLessThan(1.2 * 5 * MB);
      expect(writeMs).toBeLessThan(450);
      expect(leases.map(({ valid }) => valid)).toEqual([true, true, true]);
    },
  );

  test('one slow link carries streams to six members at once: no lease ends', async () => {
    const sim = simulate({ delayMs: 10 });
    const all = await cluster(sim, 'abcdefg', { ...LAN, quorum: 4 });
    const [a, ...rest] = all;
    const leases = all.map(({ lease }) => lease);
    sim.link(a, { bitsPerSecond: 10e6, queueBytes: 10 * MB });
    await Promise.all(rest.map((reader) => transfer(sim, a, [reader], MB, { to: reader.self })));
    expect(leases.filter(({ valid }) => !valid)).toEqual([]);
  });

  test('a stream follows its path when that gets slower, longer, and faster again', async () => {
    const sim = simulate({ tcp: false });
    const [a, b] = await cluster(sim, 'ab', QUORUM);
    const { lease } = a;
    for (const [bitsPerSecond, delayMs, bytes] of [
      [100e6, 0, 2 * MB],
      [5e6, 0, MB],
      [5e6, 40, 3 * MB],
      [50e6, 0, 4 * MB],
    ]) {
      sim.link(a, { bitsPerSecond, delayMs });
      const { tookMs } = await transfer(sim, a, [b], bytes);
      expect((bytes * 8) / (tookMs / 1000)).toBeGreaterThan(0.5 * bitsPerSecond);
    }
    expect(lease.valid).toBe(true);
  });

  test('random loss of 5% does not slow a multicast down much', async () => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', QUORUM);
    sim.link(a, { bitsPerSecond: 100e6 });
    sim.network.loss = 0.05;
    expect((4 * MB * 8) / ((await transfer(sim, a, [b, c], 4 * MB)).tookMs / 1000)).toBeGreaterThan(0.65 * 100e6);
  });
});

describe('bulk data', () => {
  test.each([true, false])('without multicast it goes by TCP if the port is open (%s), else by UDP', async (tcp) => {
    const sim = simulate({ tcp });
    const [a, b, c] = await cluster(sim, 'abc', { ...QUORUM, multicast: false, seeds: ['members'] });
    await transfer(sim, a, [b, c], MB / 2);
    const before = a.status().counters.packetsSent;
    await transfer(sim, a, [b, c], 2 * MB);
    expect(a.status().counters.packetsSent - before < 500).toBe(tcp);
  });

  test('a connection that hangs in the middle loses nothing, and no member', async () => {
    const sim = simulate({ delayMs: 1 });
    const [a, b] = await cluster(sim, 'ab', QUORUM);
    const views = viewsOf(a);
    sim.link(a, { bitsPerSecond: 100e6 });
    const moving = transfer(sim, a, [b], 3 * MB);
    await sim.advance(100);
    expect(a.status().counters.packetsSent).toBeLessThan(300);
    sim.network.tcp = false;
    await moving;
    await sim.advance(2 * TIMEOUT_MS);
    expect(views).toEqual([]);
  });
});

test.each([
  ['the four oldest', [0, 1, 2, 3]],
  ['the three oldest and the youngest', [8, 2, 1, 0]],
])('%s of nine are killed at once: the rest go on within milliseconds', async (_, places) => {
  const sim = simulate();
  const all = await cluster(sim, 'abcdefghi', { ...LAN, quorum: 5 });
  await sim.advance(TIMEOUT_MS);
  for (const place of places) sim.crash(all[place]);
  await sim.until(() => primary(all.filter((_, place) => !places.includes(place))), { timeoutMs: 5 });
});
