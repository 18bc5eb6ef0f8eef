// Cost is counted here, and timed in bench/scale.ts.
import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { Lock, Singleton } from '../../src/index.ts';
import { cluster, simulate } from '../support/cluster.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** How often services look at the lease or the view, which each of them does whenever it is woken. */
async function looksFor(count: number, work) {
  const sim = simulate();
  const channels = await cluster(sim, 'ab');
  let looks = 0;
  for (const channel of channels) {
    for (const name of ['lease', 'view']) {
      const get = () => ++looks && Reflect.get(Object.getPrototypeOf(channel), name, channel);
      Object.defineProperty(channel, name, { get });
    }
  }
  await work(sim, channels, count);
  return looks;
}

const WORK = {
  /** Made one by one, so that each has batches of its own. */
  async singletons(sim, channels, count) {
    let starts = 0;
    for (let n = 0; n < count; n++) {
      for (const channel of channels) new Singleton(channel, `s${n}`, { start: () => starts++ });
      await sim.until(() => starts > n);
    }
    sim.crash(channels[0]);
    await sim.until(() => starts === 2 * count);
  },
  async waiters(sim, [, b], count) {
    const lock = new Lock(b, 'report');
    await sim.run(Promise.all(times(count, () => lock.run(() => {}))));
  },
};

test.each(Object.keys(WORK))('ten times the %s take at most twelve times the work', async (name) => {
  expect(await looksFor(300, WORK[name])).toBeLessThan(12 * (await looksFor(30, WORK[name])));
});

test('a change is not compared with the prefix of every watcher', async () => {
  const [a] = await cluster(simulate(), 'a');
  const told = [];
  times(1000, (n) => a.registry.watch(`w/${n}/`, () => told.push(n)));
  const compared = ['startsWith', 'slice'].map((name) => vi.spyOn(String.prototype, name));
  await a.registry.put('w/7/key', 1);
  const comparisons = compared.reduce((sum, { mock }) => sum + mock.calls.length, 0);
  vi.restoreAllMocks();
  expect([told, comparisons < 500]).toEqual([[7], true]);
});

test('many singletons start over several turns, and share one listener on the lease', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'a');
  const listening = vi.spyOn(a.lease.signal, 'addEventListener');
  let starts = 0;
  times(600, (n) => new Singleton(a, `s${n}`, { start: () => starts++ }));
  expect(await mostInOneTurn(sim, () => starts, 600)).toBeLessThanOrEqual(64);
  expect(listening.mock.calls.length).toBeLessThanOrEqual(1);
});

/** The most by which `count` grows in one turn, until it reaches `total`. */
async function mostInOneTurn(sim, count, total) {
  let [seen, most] = [0, 0];
  await sim.until(() => {
    [most, seen] = [Math.max(most, count() - seen), count()];
    return seen === total;
  });
  return most;
}

test('many singletons close over several turns, and each has stopped before its successor starts', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  const terms = [];
  const overlaps = [];
  times(400, (n) => new Singleton(a, `s${n}`, { start: (term) => terms.push(term) }));
  await sim.until(() => terms.length === 400);
  times(400, (n) => new Singleton(b, `s${n}`, { start: () => overlaps.push(!terms[n].signal.aborted) }));
  await sim.advance(100);
  const ended = () => terms.filter(({ signal }) => signal.aborted).length;
  void a.close();
  expect(ended()).toBeGreaterThan(0);
  expect(await mostInOneTurn(sim, ended, 400)).toBeLessThan(150);
  await sim.until(() => overlaps.length === 400);
  expect(overlaps).not.toContain(true);
});

test('the waiters of a lock that closes give up over several turns, and none gets it', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'a');
  const lock = new Lock(a, 'report');
  const [served, codes] = [vi.fn(), []];
  void lock.run(({ signal }) => once(signal, 'abort'));
  times(400, () => lock.run(served).catch(({ code }) => codes.push(code)));
  await sim.until(() => a.registry.peekKeys('lock/').length === 401);
  void lock.close();
  expect(await mostInOneTurn(sim, () => codes.length, 400)).toBeLessThan(150);
  expect([new Set(codes), served.mock.calls]).toEqual([new Set(['CLOSED']), []]);
});
