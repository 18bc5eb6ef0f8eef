import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { Cron } from '../../src/index.ts';
import { cover } from '../../src/services/cron/spans.ts';
import { CLUSTER, cluster, recordingLogger, simulate } from '../support/cluster.ts';
import { SEEDS, upTo } from '../support/stage.ts';

const EVERY_SECOND = '* * * * * *';
/** Where the simulator's wall clocks begin. */
const EPOCH = Date.UTC(2030, 0, 1);

async function schedule(names: string, { pattern = EVERY_SECOND, takesMs = 0, options = {}, seed = 1 } = {}) {
  const sim = simulate({ seed });
  const logger = recordingLogger();
  const channels = await cluster(sim, names, { logger });
  const runs = [];
  const open = (channel) => {
    const job = async ({ scheduledAt, token, signal }) => {
      const run = { on: channel.self.name, second: (scheduledAt - EPOCH) / 1000, token, signal, from: sim.now };
      runs.push(run);
      if (takesMs) await sleep(channel.clock, takesMs);
      run.to = sim.now;
    };
    return new Cron(channel, 'job', pattern, job, options);
  };
  return { sim, channels, runs, open, logger, crons: channels.map(open), seconds: () => runs.map((run) => run.second) };
}

test('each tick runs once, on time, on the oldest member, with a rising token', async () => {
  const { sim, runs, crons, seconds } = await schedule('abc');
  await sim.advance(5500);
  expect(seconds()).toEqual([1, 2, 3, 4, 5]);
  for (const [index, { on, from, second, token }] of runs.entries()) {
    expect([on, Math.floor((from - second * 1000) / 10)]).toEqual(['a', 0]);
    expect(token).toBeGreaterThan(runs[index - 1]?.token ?? 0);
  }
  expect([crons[0].isPrimary, crons[1].primaryProvider.name, +crons[1].nextRun]).toEqual([true, 'a', EPOCH + 6000]);
});

test.each([-3000, -400, 400, 3000])('a failover on the tick, to a clock %i ms ahead, repeats nothing', async (skew) => {
  const { sim, channels, runs, seconds } = await schedule('abc');
  sim.skew(channels[1], skew);
  await sim.until(() => runs.length === 5);
  sim.crash(channels[0]);
  await sim.until(() => runs.length >= 12);
  expect(seconds().slice(0, 12)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
});

test('ticks that fall into a slow failover run late, once', async () => {
  const { sim, channels, runs, seconds } = await schedule('abc');
  await sim.advance(1500);
  sim.crash(channels[0], { silent: true });
  await sim.advance(5000);
  expect(seconds()).toEqual([1, 2, 3, 4, 5, 6]);
  expect(runs[1].from).toBeGreaterThan(3000);
});

test('no tick is lost or repeated, at whatever instant the member leaves', async () => {
  for (let offsetMs = -0.2; offsetMs < 2; offsetMs += 0.15) {
    const { sim, channels, seconds } = await schedule('abc');
    await sim.advance(2000 + offsetMs - sim.now);
    await channels[0].close();
    await sim.advance(1500);
    expect(seconds()).toEqual([1, 2, 3]);
  }
});

test('a tick that is later than lateMs does not run', async () => {
  const { sim, channels, crons, open, seconds } = await schedule('a', { options: { lateMs: 2000 } });
  await sim.advance(1500);
  await crons[0].close();
  await sim.advance(8000);
  open(channels[0]);
  await sim.advance(1000);
  expect(seconds()).toEqual([1, 8, 9, 10]);
});

test('ticks from before a founding do not run, though the ledger outlived it', async () => {
  const { sim, channels, seconds } = await schedule('abc');
  await sim.advance(1500);
  sim.partition([channels[0], channels[1]], [channels[2]]);
  await sim.advance(5000);
  for (const channel of channels.slice(0, 2)) sim.crash(channel, { silent: true });
  await sim.until(() => seconds().length > 6);
  expect(seconds().slice(0, 6)).toEqual([1, 2, 3, 4, 5, 6]);
  expect(seconds()[6]).toBeGreaterThan(6);
  expect(new Set(seconds()).size).toBe(7);
});

test('a restart of everything runs nothing from before it', async () => {
  const { sim, channels, open, seconds } = await schedule('a');
  await sim.advance(2100);
  const again = sim.restart(channels[0]);
  open(again);
  await again.connect(CLUSTER);
  await sim.advance(1000);
  expect(seconds()).toEqual([1, 2, 3]);
});

test('a clock that was a year ahead for a moment does not stop the job for a year', async () => {
  const { sim, channels, runs, seconds } = await schedule('a', { options: { lateMs: 1000 } });
  await sim.advance(1500);
  sim.skew(channels[0], 365 * 86_400_000);
  await sim.advance(20_000);
  sim.skew(channels[0], 0);
  await sim.advance(3000);
  expect(runs.at(-1).second).toBe(24);
  expect(new Set(seconds()).size).toBe(runs.length);
});

test('runs do not overlap, even across a hand-over, and a slow one skips what was due meanwhile', async () => {
  const { sim, runs, crons, logger, seconds } = await schedule('ab', { takesMs: 2500 });
  await sim.until(() => runs.length === 3);
  expect(seconds()).toEqual([1, 4, 7]);
  expect(logger.lines.some(({ level, message }) => level === 'warn' && message.includes('skips'))).toBe(true);
  await crons[0].close();
  expect(runs[2].signal.aborted).toBe(true);
  await sim.until(() => runs.length === 6);
  for (const [index, run] of runs.slice(1).entries()) expect(run.from).toBeGreaterThanOrEqual(runs[index].to);
});

test('a job that throws is logged, and runs again at the next tick', async () => {
  const sim = simulate();
  const logger = recordingLogger();
  const [channel] = await cluster(sim, 'a', { logger });
  new Cron(channel, 'job', EVERY_SECOND, () => Promise.reject(new Error('no disk')));
  await sim.advance(2500);
  expect(logger.lines.filter(({ err }) => err?.message === 'no disk')).toHaveLength(2);
});

test('a time zone shifts the schedule', async () => {
  const { sim, runs } = await schedule('a', { pattern: ' 31 5 * * *\r\n', options: { timezone: ' asia/kolkata ' } });
  await sim.until(() => runs.length === 1);
  expect(runs[0].second).toBe(60);
});

test('the ledger stays small, and never forgets a time', () => {
  const span = fc.tuple(fc.nat(1000), fc.nat(9)).map(([from, length]) => [from, from + length]);
  const property = fc.property(fc.array(span, { maxLength: 40, size: 'max' }), (added) => {
    const spans = added.reduce(cover, []);
    expect(spans.length).toBeLessThanOrEqual(8);
    for (const [from, to] of added) expect(spans.some((kept) => kept[0] <= from && to <= kept[1])).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

test.each([0, 400, 800])('no tick is lost when the coordinator stalls %i ms into a second', async (offsetMs) => {
  const sim = simulate();
  const channels = await cluster(sim, 'abc', SEEDS);
  const seconds = [];
  const job = ({ scheduledAt }) => seconds.push(scheduledAt / 1000);
  for (const channel of channels) new Cron(channel, 'job', '* * * * * *', job, { policy: { prefer: ['b'] } });
  await sim.advance(3000 + offsetMs);
  sim.pause(channels[0], 1700);
  await sim.until(() => seconds.length === 10);
  expect(seconds.map((second) => second - seconds[0])).toEqual(upTo(10));
});
