import { describe, expect, test } from 'vitest';
import { RemoteError, Rpc } from '../../src/index.ts';
import { CLUSTER, cluster, LAN, simulate, together } from '../support/cluster.ts';

const never = () => new Promise(() => {});
const delay = (channel, ms) => new Promise((resolve) => channel.clock.after(ms, resolve));
const outcome = (promise) => promise.catch((error) => error.code);

async function setUp(handlersFor, { names = 'abc', faults = {}, channelOptions = {}, options = {} } = {}) {
  const sim = simulate(faults);
  const channels = await cluster(sim, names, channelOptions);
  const rpcs = channels.map((channel) => new Rpc(channel, 'math', handlersFor(channel), options));
  return { sim, channels, rpcs, rpc: rpcs[0], members: channels.map(({ self }) => self) };
}

describe('call', () => {
  test('reaches the member named, itself included, with no quorum setting', async () => {
    const { rpc, members } = await setUp(
      ({ self }) => ({ square: (n, { from }) => `${self.name} tells ${from.name} ${n * n}` }),
      { channelOptions: LAN },
    );
    expect(await rpc.call(members[1], 'square', 3)).toBe('b tells a 9');
    expect(await rpc.call(members[0].id, 'square', 4)).toBe('a tells a 16');
  });

  test('keeps the name, message and code of what was thrown', async () => {
    const { rpc, members } = await setUp(() => ({
      range: () => Promise.reject(Object.assign(new RangeError('too far'), { code: 'E_FAR' })),
      text() {
        throw 'plain words';
      },
    }));
    const error = await rpc.call(members[1], 'range').catch((error) => error);
    expect(error).toBeInstanceOf(RemoteError);
    expect(error).toMatchObject({ name: 'RangeError', message: 'too far', code: 'E_FAR', member: members[1] });
    await expect(rpc.call(members[1], 'text')).rejects.toThrow('plain words');
  });

  test('fails where there is no such service or handler', async () => {
    const { rpc, rpcs, members } = await setUp(({ self }) => (self.name === 'a' ? undefined : { one: () => 1 }));
    await rpcs[2].close();
    for (const [to, method] of [
      [0, 'one'],
      [2, 'one'],
      [1, 'two'],
      [1, 'constructor'],
      [1, '__proto__'],
    ]) {
      expect(await outcome(rpc.call(members[to], method))).toBe('NO_HANDLER');
    }
  });

  test('fails when the argument or the answer cannot be sent', async () => {
    const loop = {};
    loop.loop = loop;
    const { rpc, members } = await setUp(() => ({ loop: () => loop }));
    expect(await outcome(rpc.call(members[1], 'loop', loop))).toBe('INVALID_ARGUMENT');
    await expect(rpc.call(members[1], 'loop')).rejects.toThrow('b could not send its answer');
  });

  test.each([
    ['crashes', 'MEMBER_LEFT', ({ sim, channels }) => sim.crash(channels[1])],
    ['leaves', 'MEMBER_LEFT', ({ channels }) => channels[1].close()],
    ['closes its service', 'CLOSED', ({ rpcs }) => rpcs[1].close()],
  ])('rejects at once when the member %s', async (_, code, end) => {
    const world = await setUp(() => ({ never }));
    const answer = outcome(world.rpc.call(world.members[1], 'never'));
    await world.sim.advance(100);
    const began = world.sim.now;
    void end(world);
    expect(await answer).toBe(code);
    expect(world.sim.now - began).toBeLessThan(100);
  });

  test("fires the handler's signal when the caller times out, aborts or dies", async () => {
    const signals = [];
    const { sim, rpc, members, channels } = await setUp(() => ({
      wait(_, { signal }) {
        signals.push(signal);
        return never();
      },
    }));
    const controller = new AbortController();
    const aborted = outcome(rpc.call(members[1], 'wait', 0, { signal: controller.signal }));
    void outcome(rpc.call(members[1], 'wait'));
    expect(await outcome(rpc.call(members[1], 'wait', 0, { timeoutMs: 50 }))).toBe('TIMEOUT');
    controller.abort();
    expect(await aborted).toBe('ABORTED');
    await sim.advance(100);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false, true]);
    sim.crash(channels[0]);
    await sim.until(() => signals[1].aborted);
  });

  test('runs once and in order under loss, from two callers on one channel', async () => {
    const seen = [];
    const { sim, rpc, members, channels } = await setUp(() => ({ note: (n) => seen.push(n) && -n }));
    const callers = [rpc, new Rpc(channels[0], 'math')];
    sim.network.loss = 0.2;
    const numbers = Array.from({ length: 200 }, (_, n) => n + 1);
    const answers = await Promise.all(numbers.map((n) => callers[n % 2].call(members[1], 'note', n)));
    expect(answers).toEqual(numbers.map((n) => -n));
    expect(seen).toEqual(numbers);
  });

  test('refuses bad input, and what is asked too early or too late', async () => {
    const { sim, rpc, members, channels } = await setUp(() => ({ never }));
    expect(() => new Rpc(channels[0], 'math', { never })).toThrow('already has handlers');
    expect(() => new Rpc(channels[0], 'other', { one: 1 })).toThrow('one must be a function');
    expect(() => new Rpc(channels[0], 'other', new Map())).toThrow('plain object');
    expect(() => new Rpc(channels[0], 'other', {}, { concurrency: 0 })).toThrow('concurrency');
    expect(() => new Rpc(channels[0], 'other', {}, { concurency: 2 })).toThrow('no option concurency');
    expect(await outcome(rpc.call(undefined, 'never'))).toBe('INVALID_ARGUMENT');
    expect(await outcome(rpc.submit(() => 1))).toBe('INVALID_ARGUMENT');
    expect(await outcome(rpc.callAll('never', 0, { mode: 'most' }))).toBe('INVALID_ARGUMENT');
    expect(await outcome(new Rpc(sim.channel(), 'math').callAll('never'))).toBe('NOT_CONNECTED');
    const submitted = [1, 2, 3, 4].map(() => rpc.submit('never'));
    const open = [rpc.call(members[1], 'never'), rpc.callAll('never'), ...submitted].map(outcome);
    await sim.advance(100);
    await channels[0].close();
    expect(await Promise.all([...open, outcome(rpc.submit('never'))])).toEqual(Array(7).fill('CLOSED'));
  });
});

describe('callAll', () => {
  /** Each member waits as long as the argument says, and fails if it says nothing. */
  const timed = (channel) => ({
    async name(delays) {
      if (!delays[channel.self.name]) throw new Error(`${channel.self.name} failed`);
      await delay(channel, delays[channel.self.name]);
      return channel.self.name;
    },
  });
  const brief = (replies) => replies.map(({ value, error }) => value ?? error.code ?? error.message);

  test('gives a result or an error for each member', async () => {
    const { rpc, members } = await setUp(timed);
    const replies = await rpc.callAll('name', { a: 50, c: 5000 }, { timeoutMs: 1000 });
    expect(brief(replies)).toEqual(['a', 'b failed', 'TIMEOUT']);
    expect(replies.map(({ member }) => member)).toEqual(members);
  });

  test('waits only for the first success, or a majority of them', async () => {
    const { rpc } = await setUp(timed);
    expect(brief(await rpc.callAll('name', { b: 900, c: 50 }, { mode: 'first' }))).toEqual(['a failed', 'c']);
    expect(brief(await rpc.callAll('name', { a: 900, b: 70, c: 50 }, { mode: 'majority' }))).toEqual(['b', 'c']);
  });

  test('rejects when too few can succeed, or not in time', async () => {
    const { rpc } = await setUp(timed);
    expect(await outcome(rpc.callAll('name', { a: 1e6 }, { mode: 'majority' }))).toBe('TOO_FEW_REPLIES');
    expect(await outcome(rpc.callAll('name', { a: 1e6 }, { mode: 'first', timeoutMs: 99 }))).toBe('TIMEOUT');
  });
});

describe('submit', () => {
  test.each([0, 1000])('passes over a member that has been blocked for %i ms', async (blockedMs) => {
    const { sim, channels, rpc } = await setUp(({ self }) => ({ where: () => self.name }));
    sim.busy(channels[1], 10_000);
    await sim.advance(blockedMs);
    const startedAt = sim.now;
    const places = new Set();
    for (let left = 6; left > 0; left--) places.add(await rpc.submit('where'));
    expect(places).toEqual(new Set('ac'));
    expect(sim.now - startedAt).toBeLessThan(1000);
  });

  test('waits for a blocked member if no other has the handler', async () => {
    const { sim, channels, rpc } = await setUp(({ self }) => (self.name === 'b' ? { where: () => 'b' } : undefined));
    sim.busy(channels[1], 3000);
    await sim.advance(1000);
    expect(await rpc.submit('where')).toBe('b');
  });

  test('takes members in turn, and passes over those without the handler', async () => {
    const { rpc } = await setUp(({ self }) => (self.name === 'a' ? undefined : { name: () => self.name }));
    const names = [];
    for (let count = 0; count < 4; count++) names.push(await rpc.submit('name'));
    expect(names.sort().join('')).toBe('bbcc');
    expect(await outcome(rpc.submit('other'))).toBe('NO_HANDLER');
  });

  test('gives a member no more than its concurrency, whoever submits', async () => {
    const running = { a: 0, b: 0, c: 0 };
    const most = { ...running };
    const work = (channel) => ({
      async work(n) {
        const { name } = channel.self;
        most[name] = Math.max(most[name], ++running[name]);
        await delay(channel, 100);
        running[name]--;
        return n;
      },
    });
    const { rpcs } = await setUp(work, { options: { concurrency: 2 } });
    const numbers = Array.from({ length: 30 }, (_, n) => n);
    expect(await Promise.all(numbers.map((n) => rpcs[n % 3].submit('work', n)))).toEqual(numbers);
    expect(most).toEqual({ a: 2, b: 2, c: 2 });
  });

  test('goes to a member that brings the handler while the task waits', async () => {
    const { sim, rpc } = await setUp(() => ({ work: never }), { names: 'a' });
    void outcome(rpc.submit('work'));
    const second = rpc.submit('work');
    const late = sim.channel({ name: 'late' });
    await late.connect(CLUSTER);
    await sim.advance(200);
    new Rpc(late, 'math', { work: () => 'late' });
    expect(await second).toBe('late');
  });

  test('runs again with the same id when its member dies, but not when it throws', async () => {
    const runs = [];
    const handlers = (channel) => ({
      work: (_, { id, attempt }) => (runs.push({ id, attempt, channel }) === 1 ? never() : 'done'),
      fail: () => runs.push('fail') && Promise.reject(Object.assign(new Error('no'), { code: 'MEMBER_LEFT' })),
    });
    const { sim, rpc } = await setUp((channel) => (channel.self.name === 'a' ? undefined : handlers(channel)));
    const answer = rpc.submit('work');
    await sim.until(() => runs.length === 1);
    sim.crash(runs[0].channel);
    expect(await answer).toBe('done');
    expect(runs[1]).toMatchObject({ id: runs[0].id, attempt: 2 });
    await expect(rpc.submit('fail')).rejects.toThrow('no');
    expect(runs).toHaveLength(3);
  });

  test('never runs a task that was given up while it waited', async () => {
    const ran = [];
    const { rpc } = await setUp((channel) => ({ work: (n) => ran.push(n) && delay(channel, 500) }), { names: 'a' });
    void rpc.submit('work', 1);
    expect(await outcome(rpc.submit('work', 2, { timeoutMs: 100 }))).toBe('TIMEOUT');
    await rpc.submit('work', 3);
    expect(ran).toEqual([1, 3]);
  });

  test.each([1, 2, 3, 4, 5, 6])('finishes every task through loss, pauses and splits: seed %i', async (seed) => {
    const work = (channel) => ({ work: (n) => delay(channel, 300).then(() => n) });
    const { sim, rpcs, channels } = await setUp(work, { names: 'abcd', faults: { seed, loss: 0.05 } });
    const answers = [];
    for (let round = 0; round < 8; round++) {
      for (const rpc of [...rpcs, ...rpcs]) answers.push(rpc.submit('work', answers.length));
      const victim = channels[Math.floor(sim.random.next() * 4)];
      if (sim.random.next() < 0.5) sim.pause(victim, 4000 * sim.random.next());
      else sim.partition([victim], channels);
      await sim.advance(4000 * sim.random.next());
      sim.heal();
    }
    expect(await sim.run(Promise.all(answers))).toEqual(answers.map((_, n) => n));
    await sim.until(() => together(channels));
  });
});
