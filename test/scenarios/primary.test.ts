// What goes wrong with primary views and leases. The lock that members contend for stands for any exclusive service.
import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { LeaderElection, Lock } from '../../src/index.ts';
import { LAN, namesIn, primary, recordingLogger, together } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS, upTo, viewsOf, withVoters } from '../support/stage.ts';
import { coordinatorDiesBeforeCommit, exitSeenWithoutLease, leaverKnowsOfLaterView } from './schedules.ts';

test('a leader is paused past its lease, then resumes: its first look is false, and it removes nobody', async () => {
  const stage = new Stage();
  const [a, b, c] = await stage.cluster('abc');
  const [first, second] = [a, b].map((channel) => new LeaderElection(channel));
  await stage.sim.until(() => first.isLeader);
  const views = viewsOf(c);
  // This timer is the first to run on waking, before the channel has read anything.
  const firstLook = new Promise((resolve) => a.clock.after(0, () => resolve([first.isLeader, second.isLeader])));
  stage.sim.pause(a, 3 * TIMEOUT_MS);
  expect(await stage.sim.run(firstLook)).toEqual([false, true]);
  await stage.untilPrimary(a, b, c);

  expect([first.isLeader, second.isLeader]).toEqual([false, true]);
  expect(views.flatMap(({ left }) => left.map(({ name }) => name))).toEqual(['a']);
  expect(namesIn(a)).toBe('bca');
});

test('b stalls; a goes on alone, admits c, writes and leaves: b is not primary by itself when it wakes', async () => {
  const stage = new Stage();
  const [a, b] = await stage.cluster('ab');
  stage.sim.pause(b, 4 * TIMEOUT_MS);
  await stage.untilPrimary(a);
  const c = stage.start('c');
  stage.split([b], [c]);
  await stage.untilPrimary(a, c);
  await stage.increment(a);
  await a.close();

  const views = viewsOf(b);
  await stage.sim.advance(10 * TIMEOUT_MS);
  expect(views).toMatchObject([{ primary: false, members: [{ name: 'b' }] }]);
  stage.sim.heal();
  await stage.untilPrimary(b, c);
  expect(await stage.read(b)).toBe(1);
});

test('a wakes, and a member that went on without it leaves: a is not primary by itself', async () => {
  const { a, b } = await leaverKnowsOfLaterView();
  expect([together([a]), a.view.primary, primary([b])]).toEqual([true, false, true]);
});

test('a is cut from b and c, which accept [b,c]; c dies and a sees it: never both a and b', async () => {
  const stage = await exitSeenWithoutLease();
  expect([stage.a.view.primary, stage.holder]).toEqual([false, 'b']);
});

test("voters a and c are cut apart, and b restarts within 200 ms and meets c: c waits out a's lease", async () => {
  const stage = new Stage(withVoters('abc'));
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(a, c);
  stage.split([a], [c]);
  await stage.sim.until(() => primary([a, b]) && together([c]));
  expect(stage.holder).toBe('a');

  stage.crash(b, { silent: true });
  stage.split([a], [b, c]);
  await stage.sim.advance(100);
  const reborn = stage.start('b');
  await stage.untilPrimary(reborn, c);
  expect(a.lease).toBeUndefined();
  await stage.sim.until(() => stage.holder === 'c');
  expect(stage.unsafe()).toEqual([]);
});

test('a and b are cut from the rest just after a renewed b, which holds a lock: b lets go first', async () => {
  const stage = new Stage();
  const [a, b, c, d, e] = await stage.cluster('abcde');
  await stage.contend(b, c);
  const { endsAt } = b.lease;
  await stage.sim.until(() => b.lease.endsAt > endsAt);
  stage.split([a, b], [c, d, e]);
  await stage.sim.until(() => stage.holder === 'c');
  expect(stage.unsafe()).toEqual([]);
});

test("b holds a lock and is cut off, then the coordinator leaves: the others wait out b's lease", async () => {
  const stage = new Stage();
  const [a, b, c, d] = await stage.cluster('abcd');
  await stage.contend(b, c);
  const { endsAt } = b.lease;
  await stage.sim.until(() => b.lease.endsAt > endsAt);
  stage.split([b], [a, c, d]);
  await a.close();
  await stage.sim.until(() => stage.holder === 'c');
  expect(stage.unsafe()).toEqual([]);
});

test.each([0, 1])('with quorum 2 and two hosts, host %i reboots: primary again when it is back', async (index) => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const both = await stage.cluster('ab');
  const [down, up] = [both[index], both[1 - index]];
  await stage.increment(up);
  stage.crash(down, { silent: true });
  await stage.sim.advance(10 * TIMEOUT_MS);
  expect(up.status()).toMatchObject({ primary: false, reason: 'too-few-members' });

  const back = stage.start(down.self.name);
  await stage.untilPrimary(up, back);
  expect(await stage.increment(back)).toBe(2);
  expect(stage.broken()).toEqual([]);
});

test('[a] becomes [a,b], and a leaves during the snapshot: b has the whole registry', async () => {
  const stage = new Stage();
  const [a] = await stage.cluster('a');
  await Promise.all(upTo(20).map((index) => a.registry.put(`key/${index}`, Buffer.alloc(50_000, index))));
  let closed: Promise<void>;
  stage.tap.before('b', 'piece', () => {
    closed = a.close();
  });
  const b = stage.start('b');
  const resets = [];
  b.on('reset', (founding) => resets.push(founding));
  await stage.sim.until(() => closed && primary([b]));

  const entries = await b.registry.list<Buffer>('key/');
  expect(entries.filter(({ key, value }) => value.equals(Buffer.alloc(50_000, Number(key.slice(4)))))).toHaveLength(20);
  expect(resets).toEqual([]);
});

test('the coordinator stalls until leases lapse, but not for a view change: the lock is held again, under a new token', async () => {
  const stage = new Stage();
  const [a, b] = await stage.cluster('abc');
  await stage.contend(b);
  const [views, lease] = [viewsOf(b), b.lease];
  stage.sim.pause(a, lease.remainingMs + 10);
  await stage.sim.advance(3 * TIMEOUT_MS);

  const [first, second] = stage.recorder.terms;
  expect([lease.valid, views, stage.holder]).toEqual([false, [], 'b']);
  expect(second.token).toBeGreaterThan(first.token);
  expect(stage.broken()).toEqual([]);
});

test.each([
  ['one host', {}],
  ['seeds', undefined],
])(
  'on %s, scale from 1 to 5, restart each in turn, and back to 1: always a leader, and no count repeats',
  async (_, options) => {
    const stage = new Stage(options);
    const running = [];
    const counts = [];
    const settle = async () => {
      await stage.sim.until(() => primary(running) && stage.holder, { timeoutMs: TIMEOUT_MS });
      counts.push(await stage.increment(running.at(-1)));
    };
    const add = async (name: string) => {
      running.push(stage.start(name));
      await stage.contend(running.at(-1));
      await settle();
    };
    const remove = async (kill: boolean) => {
      if (kill) stage.crash(running.shift());
      else await running.shift().close();
      await settle();
    };

    for (const name of 'abcde') await add(name);
    for (const name of 'abcde') {
      await remove('ace'.includes(name));
      await add(name);
    }
    while (running.length > 1) await remove(running.length % 2 === 0);
    expect(counts).toEqual(upTo(19).map((index) => index + 1));
    expect(stage.broken()).toEqual([]);
  },
);

test.each([false, true])(
  'client and coordinator die just after an increment is acknowledged (silently: %s): it is not lost',
  async (silent) => {
    const stage = new Stage();
    const [a, b, ...rest] = await stage.cluster('abcde');
    // The others never hear that it was committed.
    stage.tap.before('b', 'batch', () => stage.sim.block([a], rest));
    expect(await stage.increment(b)).toBe(1);
    for (const victim of [a, b]) stage.crash(victim, { silent });
    stage.sim.heal();
    expect(rest[0].registry.peekAll('counter/')).toEqual([]);
    expect(await stage.read(rest[0])).toBe(1);
  },
);

test('the coordinator dies before an increment is committed: it applies once', async () => {
  const { results, sim, a } = await coordinatorDiesBeforeCommit();
  expect([sim.isRunning(a), results]).toEqual([false, [1, 2, 2]]);
});

test('an unlock is lost in a failover: a third member gets the lock', async () => {
  const stage = new Stage();
  const [a, b, c] = await stage.cluster('abc');
  let waiting: Promise<string>;
  await new Lock(b, 'report').run(async () => {
    waiting = new Lock(c, 'report').run(() => 'got it');
    await sleep(b.clock, 100);
    stage.crash(a);
  });
  expect(await stage.sim.run(waiting)).toBe('got it');
});

test('a grant crosses a time-out: a third member gets the lock', async () => {
  const stage = new Stage(undefined, { delayMs: 5 });
  const [a, b, c] = await stage.cluster('abc');
  const outcomes = new Set();
  // The time-out moves across the whole of the hand-over, from before the unlock to after the grant.
  for (const timeoutMs of upTo(30).map((step) => 90 + 3 * step)) {
    const first = new Lock(a, 'report').run(() => sleep(a.clock, 100));
    const second = new Lock(b, 'report').run(() => 'held', { timeoutMs }).catch(({ code }) => code);
    await first;
    outcomes.add(await second);
    expect(await new Lock(c, 'report').run(() => 'got it', { timeoutMs: 500 })).toBe('got it');
  }
  expect([...outcomes]).toEqual(['TIMEOUT', 'held']);
});

test("voters a and b commit, b's disk is wiped, and b and c meet: they wait for a", async () => {
  const stage = new Stage(withVoters('abc'));
  const [a, b, c] = await stage.cluster('abc');
  stage.split([a, b], [c]);
  await stage.untilPrimary(a, b);
  await stage.increment(a);

  stage.split([a], [b, c]);
  const wiped = stage.sim.restart(b, { wipe: true });
  await wiped.connect('test');
  await stage.sim.advance(10 * TIMEOUT_MS);
  expect(together([wiped, c])).toBe(true);
  expect(c.status()).toMatchObject({ primary: false, reason: 'minority', why: expect.stringContaining('lacks a') });

  stage.sim.heal();
  await stage.untilPrimary(a, wiped, c);
  expect(await stage.read(wiped)).toBe(1);
});

test.each(['before', 'in the middle of', 'after'])('a leave that arrives %s a ballot counts', async (when) => {
  const seeds = [1, 2, 3, 4].map((host) => `127.0.0.${host}`);
  const stage = new Stage({ ...LAN, quorum: 'seeds', seeds, exitWatch: false });
  const [a, b, c, d] = await stage.cluster('abcd');
  let leave: object;
  stage.tap.onFrame = ({ at, from, frame }) => {
    if (from !== 'a' || frame.type !== 'segment' || frame.lane !== 'control') return;
    if (at === 'c') leave ??= frame;
    return false;
  };
  const arrive = () => stage.tap.inject('c', { id: a.self.id, address: a.self.address }, leave);
  if (when === 'in the middle of') stage.tap.before('d', 'attempt', arrive);
  await a.close();
  stage.crash(b, { silent: true });
  if (when === 'before') arrive();
  await stage.sim.until(() => together([c, d]));
  if (when === 'after') arrive();
  await stage.sim.advance(2 * TIMEOUT_MS);
  expect(primary([c, d])).toBe(true);
});

test('a holder gets its time to stop when the state of another founding goes on in place of its own', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const z = stage.start('z');
  await stage.sim.advance(500);
  stage.sim.skew(z, 3_600_000);
  const y = stage.start('y');
  await stage.untilPrimary(z, y);
  await y.close();
  await stage.contend(z);
  stage.sim.skew(z, 0);

  const [a, b] = [stage.start('a'), stage.start('b')];
  stage.split([z], [a, b]);
  await stage.untilPrimary(a, b);
  await stage.contend(a);
  await stage.sim.until(() => stage.holder === 'a');
  await stage.sim.advance(100);
  await b.close();
  stage.sim.heal();
  await stage.sim.until(() => stage.holder === 'z');
  await stage.sim.advance(TIMEOUT_MS);
  expect(stage.unsafe()).toEqual([]);
});

test("with quorum: n, a member warns if its time-out is below the coordinator's", async () => {
  const loggers = { a: recordingLogger(), b: recordingLogger() };
  const failureTimeoutMs = { a: 10_000, b: 2000 };
  await new Stage((name) => ({
    ...LAN,
    quorum: 2,
    logger: loggers[name],
    failureTimeoutMs: failureTimeoutMs[name],
  })).cluster('ab');
  const warned = ({ lines }) => lines.some(({ message }) => message.includes('allows two leaders'));
  expect([warned(loggers.a), warned(loggers.b)]).toEqual([false, true]);
});
