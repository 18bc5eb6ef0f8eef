// Ordinary operations, which must never need an operator, lose state or take long.
import { expect, test } from 'vitest';
import { CLUSTER, cluster, LAN, namesIn, primary, recordingLogger, simulate } from '../support/cluster.ts';

test('all but the three youngest of twenty stop at once, and those three carry on', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'abcdefghijklmnopqrst', { ...LAN, quorum: 2 });
  const rest = channels.splice(17);
  const { founding } = rest[0].status();
  for (const channel of channels) void channel.close();
  await sim.until(() => primary(rest));
  expect(rest[0].status().founding).toBe(founding);
});

test.each([0, 0.6, 1.1, 1.6, 2.1, 3.1])(
  'both holders stop %d ms apart while a joiner copies, and it gets everything',
  async (gapMs) => {
    const sim = simulate({ delayMs: 0.5 });
    const [a, b] = await cluster(sim, 'ab');
    for (let index = 0; index < 6; index++) await sim.run(a.registry.put(`key${index}`, Buffer.alloc(270_000)));
    const c = sim.channel({ name: 'c' });
    await sim.run(c.connect(CLUSTER));
    void b.close();
    await sim.advance(gapMs);
    void a.close();
    await sim.until(() => primary([c]));
    expect(c.registry.peekAll('key')).toHaveLength(6);
    expect(c.status().founding).toBe(a.status().founding);
  },
);

test('a member that the quorum needs comes back at once, however often it has stalled', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'ab', { ...LAN, quorum: 2 });
  for (let stalls = 0; stalls < 5; stalls++) {
    sim.pause(channels[1], 2500);
    await sim.advance(3500);
    expect(primary(channels)).toBe(true);
  }
});

test('a leave after a long calm is prompt, though time-outs differ widely', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc', (name) => ({ failureTimeoutMs: name === 'b' ? 10_000 : 500 }));
  await sim.advance(9000);
  void c.close();
  await sim.advance(50);
  expect([namesIn(a), namesIn(b)]).toEqual(['ab', 'ab']);
});

test('the first write after a failover does not wait for a large multicast', async () => {
  const sim = simulate({ delayMs: 5 });
  const [a, b, c] = await cluster(sim, 'abc');
  const arrived = [];
  c.on('message', () => arrived.push('message'));
  await b.send(Buffer.alloc(2_000_000));
  sim.crash(a);
  await sim.until(() => b.view.members.length === 2);
  await sim.run(b.registry.put('key', 1));
  arrived.push('write');
  await sim.until(() => arrived.length === 2);
  expect(arrived).toEqual(['write', 'message']);
});

test('a voter that returns from an old view holds nobody up', async () => {
  const sim = simulate();
  const options = (name) => ({ ...LAN, voters: [...'abc'], dataDir: name === 'x' ? undefined : 'data' });
  const [a, b, , x] = await cluster(sim, 'abcx', options);
  await sim.run(a.close());
  await sim.run(x.close());
  await sim.advance(10_000);
  await sim.run(sim.restart(a).connect(CLUSTER));
  expect(b.status().lastViewChangeMs).toBeLessThan(100);
});

test("with quorum: 'seeds' and one seed for three members, a split has one primary side", async () => {
  const sim = simulate();
  const logger = recordingLogger();
  const [a, b, c] = await cluster(sim, 'abc', { ...LAN, quorum: 'seeds', seeds: [sim.hostOf('a')], logger });
  await sim.until(() => logger.lines.some(({ message }) => message.includes('should list every member')));
  await sim.advance(2000);
  sim.partition([a], [b, c]);
  await sim.advance(20_000);
  expect(primary([b, c])).toBe(true);
  expect(a.status()).toMatchObject({ primary: false, why: expect.stringContaining('a leader of their own: b, c.') });
});

test('a network that splits again and again merges promptly each time', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'abcde', { ...LAN, quorum: 3 });
  for (let splits = 0; splits < 5; splits++) {
    sim.partition(channels.slice(0, 3), channels.slice(3));
    await sim.advance(3000);
    sim.heal();
    await sim.advance(300);
    expect(primary(channels)).toBe(true);
  }
});
