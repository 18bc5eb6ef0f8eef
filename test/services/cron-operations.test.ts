import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { Cron, CronControl } from '../../src/index.ts';
import { CLUSTER, cluster, LAN, primary, recordingLogger, simulate } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { withVoters } from '../support/stage.ts';

/** Where the simulator's wall clocks begin. */
const EPOCH = Date.UTC(2030, 0, 1);
const EVERY_TEN = '*/10 * * * * *';
const NEVER = '0 0 1 6 *';
const HOUR_MS = 3_600_000;

const hang = () => new Promise(() => {});
const fail = () => Promise.reject(new Error('fetch failed', { cause: new Error('refused') }));

/** `script` says what the first runs do. The rest succeed at once. */
async function setUp(names, pattern, { script = [], settings = () => ({}), ...options } = {}) {
  const [sim, logger, runs] = [simulate(), recordingLogger(), []];
  const channels = await cluster(sim, names, (name) => ({ logger, ...settings(name) }));
  const open = (channel) => {
    const job = (run) => {
      runs.push({ ...run, on: channel.self.name, at: sim.now, second: (run.scheduledAt - EPOCH) / 1000 });
      return script[runs.length - 1]?.(run, channel);
    };
    return new Cron(channel, 'job', pattern, job, { timezone: 'UTC', ...options });
  };
  const crons = channels.map(open);
  async function restartAll(downMs) {
    for (const channel of channels) sim.crash(channel, { silent: true });
    await sim.advance(downMs);
    for (const [index, old] of channels.entries()) {
      channels[index] = sim.restart(old);
      crons[index] = open(channels[index]);
      void channels[index].connect(CLUSTER);
    }
    await sim.until(() => primary(channels));
  }
  return {
    ...{ sim, channels, crons, runs, open, restartAll },
    said: (text) => logger.lines.filter(({ level, message }) => level !== 'info' && message.includes(text)),
    seconds: () => runs.map(({ second }) => second),
    story: async () =>
      (await crons.at(-1).history()).map(({ member, attempt, outcome }) => `${member} ${attempt} ${outcome}`),
  };
}

test('any member has the history, with member, outcome, duration and error, and it is bounded', async () => {
  const script = [fail, (_, { clock }) => sleep(clock, 250)];
  const { sim, crons, runs } = await setUp('ab', '* * * * * *', { script });
  await sim.advance(2500);
  expect(await crons[1].history()).toMatchObject([
    { scheduledAt: new Date(EPOCH + 1000), member: 'a', attempt: 1, outcome: 'failed', error: 'fetch failed: refused' },
    { scheduledAt: new Date(EPOCH + 2000), member: 'a', outcome: 'succeeded', durationMs: 250, error: undefined },
  ]);
  expect(runs[1].signal.aborted).toBe(false);
  await sim.advance(30_000);
  const history = await crons[1].history();
  expect([history.length, +history.at(-1).scheduledAt]).toEqual([20, EPOCH + 32_000]);
});

test('a tick is tried up to `attempts` times, `retryDelayMs` apart, with rising tokens', async () => {
  const options = { script: [fail, fail, fail, fail], attempts: 3, retryDelayMs: 2000 };
  const { sim, runs, story, seconds } = await setUp('a', EVERY_TEN, options);
  await sim.advance(25_000);
  expect(await story()).toEqual(['a 1 failed', 'a 2 failed', 'a 3 failed', 'a 1 failed', 'a 2 succeeded']);
  expect(seconds()).toEqual([10, 10, 10, 20, 20]);
  expect(runs.map(({ at }) => Math.floor(at / 1000))).toEqual([10, 12, 14, 20, 22]);
  expect(runs[1].token).toBeGreaterThan(runs[0].token);
});

test.each([
  [1, ['a 1 lost']],
  [2, ['a 1 lost', 'b 2 succeeded']],
])('with %i attempts, a tick whose member dies in it ends as %j', async (attempts, expected) => {
  const { sim, channels, story } = await setUp('ab', EVERY_TEN, { script: [hang], attempts });
  await sim.advance(11_000);
  sim.crash(channels[0]);
  await sim.advance(5000);
  expect(await story()).toEqual(expected);
});

test('a run that a hand-over cut short is tried again, even if it returned', async () => {
  const script = [({ signal }, { clock }) => sleep(clock, Infinity, signal)];
  const { sim, channels, story } = await setUp('ab', EVERY_TEN, { script, attempts: 2 });
  await sim.advance(11_000);
  await channels[0].close();
  await sim.advance(5000);
  expect(await story()).toEqual(['a 1 interrupted', 'b 2 succeeded']);
});

test('timeoutMs fires the signal, and a run that ignores it is given up on after graceMs', async () => {
  const script = [({ signal }, { clock }) => sleep(clock, Infinity, signal), hang];
  const { sim, crons, runs, said } = await setUp('a', EVERY_TEN, { script, timeoutMs: 2000, graceMs: 3000 });
  await sim.advance(31_000);
  expect(await crons[0].history()).toMatchObject([
    { outcome: 'timed-out', durationMs: 2000 },
    { outcome: 'timed-out', durationMs: 5000 },
    { outcome: 'succeeded' },
  ]);
  expect(runs.map(({ signal }) => signal.reason?.code)).toEqual(['TIMEOUT', 'TIMEOUT', undefined]);
  expect(said('may overlap')).toHaveLength(1);
});

test('by default no run overlaps one that ignores a time-out and an abort', async () => {
  const script = [(_, { clock }) => sleep(clock, 60_000)];
  const { sim, crons, seconds, story } = await setUp('ab', EVERY_TEN, { script, timeoutMs: 2000 });
  await sim.advance(20_000);
  await expect(crons[1].abort()).rejects.toEqual(coded('TIMEOUT'));
  await sim.advance(85_000 - sim.now);
  expect(seconds()).toEqual([10, 80]);
  expect(await story()).toEqual(['a 1 aborted', 'a 1 succeeded']);
});

test('a hung run is reported when its next tick is due, and any member can end it for good', async () => {
  const { sim, crons, runs, said, story, seconds } = await setUp('ab', EVERY_TEN, { script: [hang], attempts: 3 });
  await sim.advance(19_900 - sim.now);
  expect([said('still runs').length, (await crons[1].status()).running.overdue]).toEqual([0, false]);
  await sim.advance(200);
  expect([said('still runs').length, (await crons[1].status()).running.overdue]).toEqual([1, true]);
  expect(await crons[1].abort({ scheduledAt: new Date(EPOCH) })).toBe(false);
  expect([await crons[1].abort({ force: true }), await crons[1].abort()]).toEqual([true, false]);
  await sim.advance(11_000);
  expect([await story(), seconds()]).toEqual([
    ['a 1 aborted', 'a 1 succeeded'],
    [10, 30],
  ]);
  expect(runs[0].signal.reason.code).toBe('ABORTED');
});

test('a forced abort frees a hand-over that a hung run holds up', async () => {
  const { sim, crons } = await setUp('ab', EVERY_TEN, { script: [hang] });
  await sim.advance(11_000);
  const closed = crons[0].close();
  await crons[1].abort({ force: true });
  await closed;
  await sim.until(() => crons[1].isPrimary, { timeoutMs: 100 });
});

test.each(['abort', 'pause'])('%s() calls off an attempt that waits', async (action) => {
  const { sim, crons, story } = await setUp('a', EVERY_TEN, { script: [fail], attempts: 2, retryDelayMs: 5000 });
  await sim.advance(11_000);
  expect((await crons[0].status()).retrying).toMatchObject({ attempt: 2 });
  await crons[0][action]();
  await sim.advance(7000);
  expect(await story()).toEqual(['a 1 failed']);
});

test('a pause outlasts a failover and a restart, and its ticks never run', async () => {
  const { sim, channels, crons, seconds, restartAll, said } = await setUp('abc', EVERY_TEN, {
    settings: withVoters('abc'),
  });
  await sim.advance(15_000 - sim.now);
  await crons[2].pause();
  sim.crash(channels[0]);
  await sim.advance(10_000);
  await restartAll(10_000);
  expect([crons[1].nextRun, (await crons[1].runNow()).outcome]).toEqual([undefined, 'succeeded']);
  await sim.advance(55_000 - sim.now);
  await crons[1].resume();
  await sim.advance(10_000);
  expect(seconds().toSpliced(1, 1)).toEqual([10, 60]);
  expect(said('missed')).toEqual([]);
});

test('runNow() runs it where the job is, after the run under way, and calls that wait share a run', async () => {
  const script = [(_, { clock }) => sleep(clock, 1000), fail];
  const { sim, channels, crons, runs } = await setUp('ab', NEVER, { script, attempts: 2 });
  const first = crons[1].runNow();
  await sim.until(() => runs.length === 1);
  const [one, two] = await Promise.all([crons[0].runNow(), new CronControl(channels[1], 'job').runNow()]);
  expect(await first).toMatchObject({ member: 'a', manual: true, attempt: 1, durationMs: 1000 });
  expect([one, two]).toMatchObject(Array(2).fill({ attempt: 2, outcome: 'succeeded' }));
  await sim.advance(5000);
  expect(runs).toHaveLength(3);
});

test('runNow() waits through a failover, and is refused where nobody provides the job', async () => {
  const { sim, channels, crons, runs } = await setUp('ab', NEVER, { script: [hang] });
  const done = crons[1].runNow();
  await sim.until(() => runs.length === 1);
  sim.crash(channels[0]);
  expect(await done).toMatchObject({ member: 'a', outcome: 'lost' });
  await expect(new CronControl(channels[1], 'other').runNow()).rejects.toEqual(coded('NOT_RUNNING'));
});

test.each([
  [600_000, [20], ['1 succeeded']],
  [1000, [], ['0 missed']],
])('all voters restart across a daily tick, with lateMs %i', async (lateMs, ran, history) => {
  const { sim, restartAll, seconds, story, said } = await setUp('abc', '20 0 0 * * *', {
    lateMs,
    settings: withVoters('abc'),
  });
  await sim.advance(15_000 - sim.now);
  await restartAll(10_000);
  await sim.advance(1000);
  await restartAll(1000);
  await sim.advance(1000);
  expect([seconds(), (await story()).map((line) => line.slice(2))]).toEqual([ran, history]);
  expect(said('2030-01-01T00:00:20.000Z')).toHaveLength(1 - ran.length);
});

test('where no state is kept, a warning names the tick that a restart may have cost', async () => {
  const settings = () => ({ ...LAN, quorum: 2 });
  const { sim, restartAll, seconds, said } = await setUp('abc', '20 0 0 * * *', { lateMs: 600_000, settings });
  await sim.advance(15_000 - sim.now);
  await restartAll(10_000);
  await sim.advance(1000);
  expect(seconds()).toEqual([]);
  expect(said('keeps no state')).toMatchObject([{ level: 'warn', scheduledAt: new Date(EPOCH + 20_000) }]);
});

test('a ledger as 0.1.0 stored it still says which ticks have run', async () => {
  const sim = simulate();
  const [channel] = await cluster(sim, 'a', withVoters('a'));
  const spans = [1000, 10_000].map((time) => [EPOCH + time, EPOCH + time]);
  await channel.registry.put('cron/job/ledger', { founding: channel.status().founding, spans });
  await sim.advance(25_000 - sim.now);
  const seconds = [];
  const cron = new Cron(channel, 'job', EVERY_TEN, ({ scheduledAt }) => seconds.push((scheduledAt - EPOCH) / 1000));
  expect(await cron.history()).toEqual([]);
  await sim.advance(6000);
  expect(seconds).toEqual([20, 30]);
});

test('a job that is gone can be removed, and one that is provided cannot', async () => {
  const { sim, channels, crons } = await setUp('a', EVERY_TEN);
  const control = new CronControl(channels[0], 'job');
  await control.runNow();
  await control.pause();
  await expect(control.remove()).rejects.toEqual(coded('CONFLICT', 'provided by a'));
  await crons[0].close();
  expect([await control.remove(), await control.remove()]).toEqual([true, false]);
  await sim.advance(100);
  expect(await channels[0].registry.list('cron/')).toEqual([]);
});

test('the ledger of a job that is gone goes by itself after 30 days, and one that came back stays', async () => {
  const { sim, channels, crons, open } = await setUp('a', NEVER, { settings: () => ({ failureTimeoutMs: 600_000 }) });
  const [channel] = channels;
  const [old] = ['old', 'other'].map((name) => new Cron(channel, name, NEVER, () => {}));
  const ledgers = () => channel.registry.peekAll('cron/').flatMap(({ key }) => key.match(/(\w+)\/ledger/)?.[1] ?? []);
  await sim.advance(100);
  await Promise.all([old.close(), crons[0].close()]);
  await sim.advance(1.5 * HOUR_MS);
  sim.skew(channel, 29 * 24 * HOUR_MS);
  const back = open(channel);
  await sim.advance(100);
  await back.close();
  await sim.advance(HOUR_MS);
  expect(ledgers()).toEqual(['job', 'old', 'other']);
  sim.skew(channel, 30 * 24 * HOUR_MS);
  await sim.advance(HOUR_MS);
  expect(ledgers()).toEqual(['job', 'other']);
});
