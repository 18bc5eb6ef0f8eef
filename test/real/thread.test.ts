// The cluster thread, in real processes. test/scenarios/busy.test.ts has the rules, on virtual time.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Channel, CoterieError, Counter, LeaderElection } from '../../src/index.ts';
import { ownCluster, startNode, temporaryFolder } from '../support/processes.ts';

const TIMEOUT_MS = 3000;
const CLI = join(import.meta.dirname, '../../dist/src/cli/main.js');

/** Members that start one after the other, so the first runs the singleton. */
async function members(names: string, options = {}, moreEnv = {}) {
  const env = { ...ownCluster(), ...moreEnv };
  const started = [];
  for (const name of names) {
    const settings = JSON.stringify({ name, failureTimeoutMs: TIMEOUT_MS, ...options });
    const { child, lines, exited } = startNode([join(import.meta.dirname, 'busy-member.js'), settings], env);
    const all = (event) => lines.map((line) => JSON.parse(line)).filter((line) => line.event === event);
    const member = {
      child,
      exited,
      env,
      all,
      tell: (...command) => child.stdin.write(`${JSON.stringify(command)}\n`),
      first: (event) => vi.waitUntil(() => all(event)[0], { timeout: 60_000 }),
      /** Returns a function that wakes it. */
      async block() {
        const path = join(temporaryFolder(), 'wake');
        member.tell('block', path);
        await member.first('blocked');
        return () => writeFileSync(path, '');
      },
    };
    await member.first(started.length === 0 ? 'start' : 'view');
    started.push(member);
  }
  await expect.poll(() => started.map(({ all }) => all('view').at(-1).size)).toEqual(started.map(() => names.length));
  return started;
}

test('a blocked coordinator keeps its term, holds up nobody, and tells operators that it is blocked', async () => {
  const [a, b] = await members('ab');
  const views = b.all('view').length;
  const wake = await a.block();
  b.tell('work');
  await b.first('worked');
  await sleep(1.5 * TIMEOUT_MS);
  const status = startNode([CLI, 'status', '--json'], a.env);
  const asked = startNode([CLI, 'counter', '--member', 'a'], a.env);
  await Promise.all([status.exited, asked.exited]);
  wake();
  expect(await a.first('woke')).toMatchObject({ leads: true });
  expect([b.all('view').length, b.all('start'), a.all('stop')]).toEqual([views, [], []]);
  expect(JSON.parse(status.lines[0])).toMatchObject({ primary: true, coordinator: 'a', blocked: ['a'] });
  expect(asked.errors.join()).toContain('its application is blocked');

  expect(a.all('log').filter(({ step }) => step)).toEqual([]);
  a.child.stdin.end();
  expect(await a.exited).toBe(0);
});

test('an application that hangs loses its term, is told why, and comes back', async () => {
  const [a, b] = await members('ab', { maxBlockedMs: 1000, arbiterLeaseMs: 2 * TIMEOUT_MS });
  const wake = await a.block();
  await b.first('start');
  wake();
  expect(await a.first('woke')).toMatchObject({ leads: false });
  await expect
    .poll(() => a.all('log').map(({ message }) => message))
    .toContainEqual(expect.stringMatching(/maxBlockedMs/));
  await expect.poll(() => b.all('view').at(-1).size).toBe(2);
  b.child.stdin.end();
  await expect.poll(() => a.all('start')).toHaveLength(2);
});

test.each(['terminate', 'fault'])(
  'after a %s of the thread, the others wait until the term has stopped',
  async (how) => {
    const [a, b] = await members('ab');
    a.tell(how);
    expect(await a.first('closed')).toMatchObject({
      code: 'INTERNAL',
      message: expect.stringMatching(/cluster thread/),
    });
    expect((await b.first('start')).at).toBeGreaterThan((await a.first('stop')).at);
    a.child.stdin.end();
    expect(await a.exited).toBe(0);
  },
);

const LEAKING = {
  NODE_OPTIONS: `--max-old-space-size=64 --require "${join(import.meta.dirname, 'fixtures/leak.cjs')}"`,
};

test('a thread whose heap fills up falls silent in time, and the others wait until the term has stopped', async () => {
  const [a, b] = await members('ab', {}, LEAKING);
  a.tell('leak', 'with each packet');
  expect((await a.first('closed')).message).toMatch(/running out of heap, with \d+ of 64 MiB/);
  expect((await b.first('start')).at).toBeGreaterThan((await a.first('stop')).at);
  a.child.stdin.end();
  expect(await a.exited).toBe(0);
});

test('a thread that runs out of heap in one turn takes the process with it', async () => {
  const [a, b] = await members('ab', {}, LEAKING);
  a.tell('leak', 'in one turn');
  await b.first('start');
  await expect.poll(() => a.child.exitCode).toBe(1);
  await a.exited;
  expect([a.all('stop'), a.all('log').at(-1).level]).toEqual([[], 'error']);
});

function localChannel(options = {}) {
  const channel = new Channel({ failureTimeoutMs: 600_000, ...options });
  onTestFinished(() => channel.close());
  return channel;
}

test.each([true, false])('with thread: %s, fake timers stop nothing, and all sizes cross whole', async (thread) => {
  vi.stubEnv('COTERIE_HOME', temporaryFolder());
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  const [a, b] = [localChannel({ thread }), localChannel({ thread })];
  const elected = new Promise((resolve) => new LeaderElection(a).once('elected', resolve));
  await a.connect('test');
  await b.connect('test');
  await elected;
  expect(await new Counter(b, 'jobs').increment()).toBe(1);

  const large = Buffer.alloc(3_000_000, 'not all alike');
  const received = new Promise((resolve) => a.once('message', ({ payload }) => resolve(payload)));
  await b.send(large);
  expect(large.equals(await received)).toBe(true);
  const put = Array.from({ length: 5000 }, (_, index) => ({ key: `many/${10_000 + index}`, value: `${index}` }));
  await b.registry.transact({ put });
  expect(await a.registry.list('many/')).toMatchObject(put);
  expect(a.registry.peekAll('many/')).toMatchObject(put);
});

test('an error from the thread keeps its class, code and cause', async () => {
  vi.stubEnv('COTERIE_HOME', temporaryFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  const a = localChannel();
  await a.connect('test');
  const error = await localChannel({ port: Number(a.self.address.split(':')[1]) })
    .connect('test')
    .catch((error) => error);
  expect(error).toBeInstanceOf(CoterieError);
  expect(error).toMatchObject({ code: 'NETWORK', cause: { code: 'EADDRINUSE' } });
});
