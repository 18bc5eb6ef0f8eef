import { fileURLToPath } from 'node:url';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Cron, CronExpression, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Channel } from '../../src/index.ts';
import { ClusterJobs, CoterieModule } from '../../src/nestjs/index.ts';
import { readTimetable } from '../../src/services/cron/schedule.ts';
import { ownCluster, startNode } from '../support/processes.ts';

const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const YEARLY = '0 0 1 1 *';

test('of three replicas one runs each @Cron() method, through a crash and a shutdown', async () => {
  const env = { ...ownCluster(), COTERIE_FAILURE_TIMEOUT_MS: '120000', TSX_TSCONFIG_PATH: fixture('tsconfig.json') };
  const replicas = [];
  const count = ({ lines }, job) => lines.filter((line) => line.startsWith(`${job} `)).length;
  const ran = (replica, ...jobs) =>
    expect.poll(() => jobs.every((job) => count(replica, job) > 0) || replica.errors).toBe(true);
  while (replicas.length < 3) {
    replicas.push(startNode(['--import', 'tsx', fixture('nest-app.ts')], env));
    await ran(replicas.at(-1), 'up');
    // Replicas that all begin to provide a job at once may hand it on before the oldest has it.
    await ran(replicas[0], 'unnamed', 'report');
  }
  const [a, b, c] = replicas;
  const idle = (...some) =>
    expect(some.map((one) => count(one, 'unnamed') + count(one, 'report'))).toEqual(some.map(() => 0));

  for (const replica of replicas) await expect.poll(() => count(replica, 'local')).toBeGreaterThan(1);
  idle(b, c);
  a.child.kill('SIGKILL');
  await ran(b, 'unnamed', 'report');
  idle(c);
  b.child.stdin.end();
  expect([await b.exited, count(b, 'closed')]).toEqual([0, 1]);
  await ran(c, 'unnamed', 'report');
  // The job that is left to Nest warns whenever a tick passes while its timer is being set.
  const isLateLocal = (line) => line.startsWith('[Cron] Missed');
  expect(replicas.flatMap(({ errors }) => errors).filter((line) => !isLateLocal(line))).toEqual([]);
});

/** A class whose methods have these arguments of `@Cron()`, and note their calls. */
function tasks(decorators: Record<string, unknown[]>, calls = []) {
  class Tasks {}
  for (const [key, given] of Object.entries(decorators)) {
    const descriptor = { value: (...args) => void calls.push([key, ...args]), configurable: true, writable: true };
    Object.defineProperty(Tasks.prototype, key, descriptor);
    Cron(...given)(Tasks.prototype, key, descriptor);
  }
  return Tasks;
}

/** An application in this process. Here CoterieModule comes before ScheduleModule. */
async function start(providers, options = {}, schedule = {}) {
  const { COTERIE_HOME, COTERIE_CLUSTER: cluster } = ownCluster();
  vi.stubEnv('COTERIE_HOME', COTERIE_HOME);
  class App {}
  const useFactory = async () => ({ cluster, failureTimeoutMs: 120_000, ...options });
  Module({ imports: [CoterieModule.forRootAsync({ useFactory }), ScheduleModule.forRoot(schedule)], providers })(App);
  let channel: Channel;
  const connect = vi.spyOn(Channel.prototype, 'connect');
  onTestFinished(async () => {
    await channel?.close();
    vi.unstubAllEnvs();
  });
  const app = await NestFactory.createApplicationContext(App, { logger: false, abortOnError: false }).finally(() => {
    [channel] = connect.mock.contexts;
    connect.mockRestore();
  });
  return { app, jobs: app.get(ClusterJobs), registry: app.get(SchedulerRegistry) };
}

test('each job has a lasting name, its own method and its own schedule', async () => {
  const calls = [];
  const Tasks = tasks(
    {
      first: [YEARLY, { timeZone: 'Asia/Tokyo' }],
      second: [YEARLY, { utcOffset: -210 }],
      once: [new Date('2999-02-03T04:05:06Z')],
      nickname: ['@weekdays', { name: 'work', timeZone: 'UTC' }],
    },
    calls,
  );
  const { jobs, registry } = await start([Tasks, { provide: 'again', useClass: tasks({ first: [YEARLY] }) }]);
  const names = ['Tasks.first', 'Tasks.second', 'Tasks.once', 'work', 'Tasks.first.2'];
  const nests = [...registry.getCronJobs().values()].map((job) => job.nextDate().toJSDate());
  expect(names.map((name) => jobs.get(name).nextRun)).toEqual(nests);
  expect(await jobs.get('Tasks.second').runNow()).toMatchObject({ outcome: 'succeeded' });
  expect(calls).toEqual([['second']]);
});

test("Nest's own switches start and stop a job on this replica", async () => {
  const { app, jobs, registry } = await start([tasks({ off: [YEARLY, { name: 'off', disabled: true }] })]);
  const job = registry.getCronJob('off');
  expect([job.isActive, jobs.get('off')]).toEqual([false, undefined]);
  job.start();
  job.setTime(new job.cronTime.constructor('0 0 2 2 *', 'Asia/Tokyo'));
  await jobs.get('off').runNow();
  expect([job.isActive, job.lastDate()]).toEqual([true, expect.any(Date)]);
  expect(await jobs.get('off').status()).toMatchObject({ pattern: '0 0 2 2 *', timezone: 'Asia/Tokyo' });
  registry.deleteCronJob('off');
  expect(jobs.get('off')).toBeUndefined();
  await app.close();
  expect(app.get(Channel).state).toBe('closed');
});

test("Nest's own timer, which would call the method for a tick that passes as it is set, is never set", async () => {
  const { registry } = await start([tasks({ first: [YEARLY, { name: 'first' }] })]);
  const late = vi.spyOn(Object.getPrototypeOf(registry.getCronJob('first').cronTime), 'getTimeout');
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => {
    for (const spy of [late, warn]) spy.mockRestore();
  });
  late.mockReturnValueOnce(-5);
  const calls = [];
  const { jobs } = await start([tasks({ report: [YEARLY] }, calls)]);
  expect([jobs.get('Tasks.report') !== undefined, calls, warn.mock.calls]).toEqual([true, [], []]);
});

test('a replica whose cron jobs are turned off provides none', async () => {
  const { jobs } = await start([tasks({ report: [YEARLY] })], {}, { cronJobs: false });
  expect(jobs.get('Tasks.report')).toBeUndefined();
});

test.each([
  [{ cluster: undefined }, 'needs the option cluster'],
  [{ jobs: { 'Tasks.reprot': false } }, 'There are: Tasks.report'],
  [{ jobs: { 'Tasks.report': { attempts: 0 } } }, 'attempts takes'],
])('%j stops the start', async (options, message) => {
  await expect(start([tasks({ report: [YEARLY] })], options)).rejects.toThrow(message);
});

test("all of Nest's ready-made patterns are taken", () => {
  for (const pattern of Object.values(CronExpression)) expect(() => readTimetable(pattern)).not.toThrow();
});
