// The simulator as its users meet it.
import { afterEach, expect, test, vi } from 'vitest';
import { Counter } from '../../src/index.ts';
import { Simulation } from '../../src/testing/index.ts';
import { CLUSTER, cluster, namesIn, primary, simulate } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { inboxOf, upTo, withVoters } from '../support/stage.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

test('runs real channels and services through a split, a pause and a crash', async () => {
  const sim = new Simulation({ seed: 1 });
  const [a, b, c] = ['a', 'b', 'c'].map((name) => sim.channel({ name }));
  for (const channel of [a, b, c]) await channel.connect('orders');
  const counter = new Counter(b, 'jobs');
  expect(await counter.increment()).toBe(1);

  sim.partition([a], [b, c]);
  await sim.until(() => b.view.members.length === 2);
  sim.heal();
  await sim.advance(3000);
  expect(namesIn(a)).toBe('bca');

  sim.pause(a, 5000);
  await sim.advance(3000);
  expect([sim.isPaused(a), namesIn(a), namesIn(b)]).toEqual([true, 'bca', 'bc']);
  sim.crash(a);
  expect([sim.isRunning(a), a.lease, await counter.increment()]).toEqual([false, undefined, 2]);
  await Promise.all([a, b, c].map((channel) => channel.close()));
});

test("ignores the environment, and a test runner's fake timers", async () => {
  vi.stubEnv('COTERIE_NAME', 'from-environment');
  vi.stubEnv('NODE_ENV', 'production');
  vi.useFakeTimers();
  const channel = simulate().channel();
  await channel.connect(CLUSTER);
  await channel.ready();
  expect(channel.self.name).toMatch(/^simulated-/);
});

test('time passes exactly as far as asked, and each clock at its own rate', async () => {
  const sim = simulate();
  const { clock } = sim.channel({}, { rate: 1.01, skewMs: 500 });
  const [start, wallStart] = [clock.now(), sim.channel().clock.wallMs()];
  await sim.advance(1000);
  expect([sim.now, clock.now() - start, clock.wallMs() - wallStart]).toEqual([1000, 1010, 1500]);
});

test('a wait that never ends rejects, and shows its condition', async () => {
  const sim = simulate();
  await expect(sim.until(() => sim.now < 0, { timeoutMs: 50 })).rejects.toEqual(coded('TIMEOUT', 'sim.now < 0'));
  await expect(sim.run(new Promise(() => {}))).rejects.toEqual(coded('TIMEOUT'));
  await expect(sim.run(Promise.reject(new Error('mine')))).rejects.toThrow('mine');
});

test('block() cuts one direction, and intercept() drops what it likes until it is removed', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  const [atA, atB] = [a, b].map(inboxOf);
  sim.block([a], [b]);
  await Promise.all([a.send('to b', { to: b.self }), b.send('to a', { to: a.self })]);
  await sim.advance(100);
  expect([atA, atB]).toEqual([['to a'], []]);

  sim.heal();
  const remove = sim.intercept(({ from, bytes }) => !(from === 'a' && bytes.includes('to b')));
  await sim.advance(200);
  expect(atB).toEqual([]);
  remove();
  await sim.advance(500);
  expect(atB).toEqual(['to b']);
});

test('the network loses and doubles packets when told to', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  const inbox = inboxOf(b);
  Object.assign(sim.network, { loss: 0.2, duplication: 0.2 });
  for (const _ of upTo(50)) await a.send('x'.repeat(2000));
  await sim.until(() => inbox.length === 50);
  expect(a.status().counters.retransmissions).toBeGreaterThan(5);
  expect(b.status().counters.dropped.replayed).toBeGreaterThan(5);
});

test('restart() gives a new member the same address and disk, unless that is wiped', async () => {
  const sim = simulate();
  let [a] = await cluster(sim, 'a', withVoters('a'));
  await a.registry.put('key', 'kept');
  for (const wipe of [false, true]) {
    const old = a;
    a = sim.restart(old, { wipe });
    await a.connect(CLUSTER);
    await sim.until(() => primary([a]));
    expect([a.self.address, a.self.id === old.self.id]).toEqual([`${sim.hostOf('a')}:7800`, false]);
    expect(await a.registry.get('key')).toBe(wipe ? undefined : 'kept');
  }
});

test('refuses a bad seed, and a channel of another simulation', () => {
  expect(() => new Simulation({ seed: 0.5 })).toThrow(coded('INVALID_OPTION', 'seed'));
  expect(() => simulate().crash(simulate().channel())).toThrow(coded('INVALID_ARGUMENT'));
});

test.each([
  [{ los: 0.1 }, 'no option los'],
  [{ loss: 5 }, 'loss takes a number from 0 to 1'],
  [{ delayMs: '5' }, 'delayMs takes a number'],
  [{ multicast: 'no' }, 'true or false'],
  [{ seed: 0.5 }, 'whole number'],
])('refuses %o', (options, why) => {
  expect(() => new Simulation(options)).toThrow(coded('INVALID_OPTION', why));
});

test('an option that is undefined keeps its default', () => {
  expect(simulate({ delayMs: undefined }).network).toEqual(simulate().network);
});
