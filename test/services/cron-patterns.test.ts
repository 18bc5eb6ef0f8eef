import { expect, onTestFinished, test, vi } from 'vitest';
import { Cron } from '../../src/index.ts';
import { readTimetable } from '../../src/services/cron/schedule.ts';
import { cluster, recordingLogger, simulate } from '../support/cluster.ts';

/** The first two ticks of 2030, which begins on a Tuesday, in UTC. */
function firstTicks(pattern: string, timezone?: string) {
  const timetable = readTimetable(pattern, timezone);
  const next = timetable.in(timetable.timezone ?? 'UTC');
  const first = next(Date.UTC(2030, 0, 1));
  return [first, next(first)].map((tick) => new Date(tick).toUTCString().replace(/ 2030|:00 GMT/g, '')).join('; ');
}

test.each([
  ['0 0/5 * * * ?', 'Tue, 01 Jan 00:05; Tue, 01 Jan 00:10'],
  ['0 0 9 1/1 * ? *', 'Tue, 01 Jan 09:00; Wed, 02 Jan 09:00'],
  ['0 0 9 15 * ?', 'Tue, 15 Jan 09:00; Fri, 15 Feb 09:00'],
  ['0 0 9 ? * mon#2', 'Mon, 14 Jan 09:00; Mon, 11 Feb 09:00'],
  ['0 0 9 ? * SAT-MON', 'Sat, 05 Jan 09:00; Sun, 06 Jan 09:00'],
  ['0 0 9 ? * 0,1', 'Sun, 06 Jan 09:00; Mon, 07 Jan 09:00'],
  ['0 0 9 * * 1', 'Mon, 07 Jan 09:00; Mon, 14 Jan 09:00'],
  ['0 9 ? * 1', 'Mon, 07 Jan 09:00; Mon, 14 Jan 09:00'],
  ['CRON_TZ=Asia/Tokyo 0 12 * * *', 'Tue, 01 Jan 03:00; Wed, 02 Jan 03:00'],
  [' tz="asia/tokyo"\t@Daily\r\n', 'Tue, 01 Jan 15:00; Wed, 02 Jan 15:00'],
  ['TZ=-03:30 0 12 * * *', 'Tue, 01 Jan 15:30; Wed, 02 Jan 15:30'],
])('%j works', (pattern, ticks) => {
  expect(firstTicks(pattern)).toBe(ticks);
});

test.each([
  ['0 12 * * ? *', 'CRON_TZ=UTC 0 12 * * *', 'Tue, 01 Jan 12:00; Wed, 02 Jan 12:00'],
  ['cron(0 18 ? * 2-6 *)', 'CRON_TZ=UTC 0 18 * * MON-FRI', 'Tue, 01 Jan 18:00; Wed, 02 Jan 18:00'],
  ['15 10 ? * 6L 2030', 'CRON_TZ=UTC 0 15 10 ? * FRI#L 2030', 'Fri, 25 Jan 10:15; Fri, 22 Feb 10:15'],
  ['0 8 ? * 7-2 *', 'CRON_TZ=UTC 0 0 8 ? * SAT-MON', 'Sat, 05 Jan 08:00; Sun, 06 Jan 08:00'],
  ['TZ=Asia/Tokyo 0 12 1 * ? *', 'TZ=Asia/Tokyo 0 12 1 * *', 'Tue, 01 Jan 03:00; Fri, 01 Feb 03:00'],
  ['0 0 9 ? * 2 *', '0 0 9 ? * MON *', 'Mon, 07 Jan 09:00; Mon, 14 Jan 09:00'],
  ['0 0 9 ? * 6#3', '0 0 9 ? * FRI#3', 'Fri, 18 Jan 09:00; Fri, 15 Feb 09:00'],
  ['0 0 9 ? * 1,7', '0 0 9 ? * SUN,SAT', 'Sat, 05 Jan 09:00; Sun, 06 Jan 09:00'],
])('%j means something else in Quartz or AWS, and is refused with %j', (pattern, form, ticks) => {
  expect(() => readTimetable(pattern)).toThrow(`Write "${form}"`);
  expect(firstTicks(form)).toBe(ticks);
});

test('members whose time zones differ agree on the ticks, also after a failover', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const [sim, logger, runs] = [simulate(), recordingLogger(), []];
  const channels = await cluster(sim, 'ab', { logger });
  const crons = ['Asia/Kolkata', 'America/New_York'].map((zone, index) => {
    vi.stubEnv('TZ', zone);
    return new Cron(channels[index], 'job', '31 5 * * *', ({ scheduledAt }) => runs.push(scheduledAt.toISOString()));
  });
  await sim.advance(100);
  expect(crons[1].nextRun).toEqual(crons[0].nextRun);
  await channels[0].close();
  await sim.until(() => runs.length > 0);
  expect(runs).toEqual(['2030-01-01T00:01:00.000Z']);
  expect(logger.lines.map(({ message }) => message)).toContainEqual(expect.stringMatching(/keeps to Asia/));
});

test.each([
  ['back', '2030-10-26T23:00Z', ['00:30', '13:30']],
  ['forward', '2030-03-30T23:00Z', ['01:00', '12:30']],
])('each listed time of day comes once when the clocks go %s', (_way, from, times) => {
  const next = readTimetable('30 2,14 * * *').in('Europe/Paris');
  const first = next(Date.parse(from));
  expect([first, next(first)].map((tick) => new Date(tick).toISOString().slice(11, 16))).toEqual(times);
});

test.each([
  ['often', {}, /five, six, or seven/],
  ['61 * * * *', {}, /minute/],
  ['0 0 30 2 *', {}, /no day matches/],
  ['2031-01-01T00:00:00', {}, /is a date/],
  [5, {}, /is a string/],
  ['* * * * *', { timezone: 'Mars/Olympus' }, /timezone takes/],
  ['* * * * *', { timeZone: 'UTC' }, /no option timeZone/],
  ['CRON_TZ=Mars/Olympus * * * * *', {}, /timezone takes/],
  ['CRON_TZ=UTC * * * * *', { timezone: 'Europe/Paris' }, /Give only one/],
  ['* * * * *', { lateMs: 5 }, /lateMs takes/],
  ['* * * * *', { timeoutMs: 0 }, /timeoutMs takes/],
  ['* * * * *', { timeoutMs: '5' }, /timeoutMs takes/],
  ['* * * * *', { graceMs: NaN }, /graceMs takes/],
  ['* * * * *', { attempts: 0 }, /attempts takes/],
  ['* * * * *', { retryDelayMs: Infinity }, /retryDelayMs takes/],
])('%j with %j is refused at construction', (pattern, options, message) => {
  expect(() => new Cron(simulate().channel(), 'job', pattern, () => {}, options)).toThrow(message);
});
