import { expect, test, vi } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { Lock } from '../../src/index.ts';
import { cluster, primary, simulate, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { SEEDS, TIMEOUT_MS, upTo } from '../support/stage.ts';

async function locks() {
  const sim = simulate();
  const channels = await cluster(sim, 'abc', SEEDS);
  const [a, b, c] = channels.map((channel) => {
    const lock = new Lock(channel, 'report');
    /** Resolves once the lock is held. It is kept until `letGo()`, or until the hold's signal fires. */
    const take = async () => {
      const controller = new AbortController();
      const taken = { hold: undefined, letGo: () => controller.abort() };
      const outcome = lock.run((hold) => {
        taken.hold = hold;
        return sleep(channel.clock, Infinity, AbortSignal.any([hold.signal, controller.signal]));
      });
      await sim.until(() => taken.hold);
      return {
        ...taken,
        outcome: outcome.then(
          () => 'done',
          ({ code }) => code,
        ),
      };
    };
    return { channel, lock, take };
  });
  return { sim, a, b, c };
}

test('is first come, first served, one at a time, with rising tokens, also within one member', async () => {
  const { sim, a, b, c } = await locks();
  const [log, tokens, runs] = [[], [], []];
  for (const [index, { channel, lock }] of [c, a, c, b, a].entries()) {
    const work = async ({ token }) => {
      log.push(`+${index}`);
      tokens.push(token);
      await sleep(channel.clock, 100);
      log.push(`-${index}`);
      return index;
    };
    runs.push(lock.run(work));
    await sim.advance(10);
  }
  expect(await Promise.all(runs)).toEqual([0, 1, 2, 3, 4]);
  expect(log.join('')).toBe('+0-0+1-1+2-2+3-3+4-4');
  expect(tokens).toEqual([...new Set(tokens)].sort((x, y) => x - y));
  expect(await a.channel.registry.list('')).toEqual([]);
});

test('a callback that throws lets go, and its hold is over', async () => {
  const { a, b } = await locks();
  let kept: object;
  const failing = a.lock.run((hold) => {
    kept = hold;
    throw new Error('mine');
  });
  await expect(failing).rejects.toThrow('mine');
  expect([kept.held, kept.signal.aborted]).toEqual([false, true]);
  expect(await b.lock.run(({ held }) => held)).toBe(true);
});

test('timeoutMs: 0 tries once, and a lock of another name is free', async () => {
  const { sim, a, b } = await locks();
  const once = { timeoutMs: 0 };
  for (const _ of [1, 2]) expect(await b.lock.run(() => 'got it', once)).toBe('got it');
  await a.take();
  const { now } = sim;
  await expect(b.lock.run(() => {}, once)).rejects.toEqual(coded('TIMEOUT', 'report is taken'));
  expect(sim.now - now).toBeLessThan(20);
  expect(await new Lock(b.channel, 'report/2').run(() => 'got it', once)).toBe('got it');
});

test('once run() has settled, one try on any other member finds the lock free', async () => {
  const { a, b, c } = await locks();
  for (const { lock } of [b, a, c, a, c, b]) expect(await lock.run(() => 'got it', { timeoutMs: 0 })).toBe('got it');
  await expect(b.lock.run(() => Promise.reject(new Error('no paper')))).rejects.toThrow('no paper');
  expect(await a.lock.run(() => 'got it', { timeoutMs: 0 })).toBe('got it');
});

test('a time-out outside a primary view says why', async () => {
  const { sim, a, b, c } = await locks();
  sim.partition([a.channel, b.channel], [c.channel]);
  await sim.until(() => together([c.channel]));
  const waiting = c.lock.run(() => {}, { timeoutMs: 10 });
  await expect(waiting).rejects.toEqual(coded('TIMEOUT', 'the lock report', c.channel.status().why));
});

test('a waiter that gives up, closes or dies never runs, and holds up nobody', async () => {
  const { sim, a, b, c } = await locks();
  const { letGo } = await a.take();
  const never = vi.fn();
  const controller = new AbortController();
  const closing = new Lock(b.channel, 'report');
  const waiters = [
    b.lock.run(never, { timeoutMs: 50 }),
    b.lock.run(never, { signal: controller.signal }),
    closing.run(never),
  ];
  const codes = Promise.all(waiters.map((waiter) => waiter.catch(({ code }) => code)));
  void c.lock.run(never);
  await sim.advance(100);
  const last = b.lock.run(() => 'got it');
  controller.abort();
  await closing.close();
  sim.crash(c.channel);
  letGo();
  expect([await codes, await last]).toEqual([['TIMEOUT', 'ABORTED', 'CLOSED'], 'got it']);
  expect(never).not.toHaveBeenCalled();
});

test('the time-out is for the wait, and does not end the hold', async () => {
  const { a } = await locks();
  const slow = (hold) => sleep(a.channel.clock, 500).then(() => hold.held);
  expect(await a.lock.run(slow, { timeoutMs: 100 })).toBe(true);
});

test('a hold goes on through the death of the coordinator', async () => {
  const { sim, a, b, c } = await locks();
  const { hold, letGo, outcome } = await c.take();
  sim.crash(a.channel);
  await sim.advance(2 * TIMEOUT_MS);
  expect([primary([b.channel, c.channel]), hold.held]).toEqual([true, true]);
  letGo();
  expect(await outcome).toBe('done');
});

test('a holder that is cut off is told, rejects with LOCK_LOST, and cannot get the lock until it is back', async () => {
  const { sim, a, b, c } = await locks();
  const first = await c.take();
  sim.partition([a.channel, b.channel], [c.channel]);
  const second = await a.take();
  expect([await first.outcome, first.hold.signal.reason]).toEqual(['LOCK_LOST', coded('LEASE_LOST')]);
  expect(second.hold.token).toBeGreaterThan(first.hold.token);

  second.letGo();
  await sim.until(() => together([c.channel]));
  await expect(c.lock.run(() => {}, { timeoutMs: 0 })).rejects.toEqual(coded('TIMEOUT'));
  sim.heal();
  expect(await c.lock.run(({ token }) => token)).toBeGreaterThan(second.hold.token);
});

test('closing the channel tells the holder, and waits for it before the next gets the lock', async () => {
  const { sim, a, b } = await locks();
  const log = [];
  const held = a.lock.run(async ({ signal }) => {
    await sleep(a.channel.clock, Infinity, signal);
    await sleep(a.channel.clock, 2 * TIMEOUT_MS);
    log.push('a has stopped');
  });
  await sim.advance(100);
  await Promise.all([held, b.lock.run(() => log.push('b holds')), a.channel.close()]);
  expect(log).toEqual(['a has stopped', 'b holds']);
  await expect(a.lock.run(() => {})).rejects.toEqual(coded('CLOSED'));
});

test('a waiter whose place is deleted takes a new one before it runs', async () => {
  const { sim, a, b } = await locks();
  await a.take();
  const { registry } = b.channel;
  const queued = b.lock.run(({ token }) => registry.peekAll('lock/').map(({ version }) => version === token));
  await sim.advance(100);
  await registry.transact({ delete: registry.peekAll('lock/').map(({ key }) => key) });
  expect(await queued).toEqual([true]);
});

test('refuses bad arguments', async () => {
  const { a } = await locks();
  await expect(a.lock.run()).rejects.toEqual(coded('INVALID_ARGUMENT', 'function'));
  await expect(a.lock.run(() => {}, { timeoutMs: Number.NaN })).rejects.toEqual(coded('INVALID_ARGUMENT', 'timeoutMs'));
  await expect(a.lock.run(() => {}, { signal: AbortSignal.abort() })).rejects.toEqual(coded('ABORTED'));
});

test.each(['stalls', 'dies'])('waiters keep their places when the coordinator %s', async (fault) => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc', SEEDS);
  const order = [];
  const runs = [new Lock(b, 'report').run(() => sleep(b.clock, 8000)).catch(({ code }) => code)];
  for (const [index, channel] of [c, b, c, b, c, b].entries()) {
    await sim.advance(20);
    runs.push(new Lock(channel, 'report').run(() => order.push(index)));
  }
  await sim.advance(20);
  if (fault === 'stalls') sim.pause(a, 1700);
  else sim.crash(a, { silent: true });
  const [first] = await sim.run(Promise.all(runs));
  expect([first, order]).toEqual(['LOCK_LOST', upTo(6)]);
});

test('the waiters of one member read the queue once between them', async () => {
  const [, b] = await cluster(simulate(), 'ab');
  const peekAll = vi.spyOn(b.registry, 'peekAll');
  await Promise.all(upTo(100).map(() => new Lock(b, 'report').run(() => {})));
  expect(peekAll).toHaveBeenCalledOnce();
});
