import { CoterieError } from '../../common/errors.ts';
import type { Scope } from '../../common/scope.ts';
import type { Observer } from '../observer.ts';
import { explain } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';
import { type Attempt, CRON_KEYS, type Result } from './ledger.ts';
import type { CronRun, Limits } from './options.ts';
import type { Timetable } from './schedule.ts';

/** The history is written with every claim, so it keeps only the start of an error. The log has all of it. */
const MAX_ERROR_LENGTH = 300;

/** A cron job as one member's code defines it. */
export interface Job extends Limits {
  readonly channel: AnyChannel;
  readonly name: string;
  readonly prefix: string;
  readonly timetable: Timetable;
  /** This member's time zone. */
  readonly ownZone: string | undefined;
  readonly work: (run: CronRun) => unknown;
}

/** What an attempt is watched with. */
export interface Watch {
  /** Follows the job's prefix. */
  readonly observer: Observer;
  /** Gives the attempt its signal. It is ended if the attempt is cut short. */
  readonly scope: Scope;
  /** The time until the next tick. */
  readonly overdueInMs: number;
  /** Called if the attempt still runs then. */
  onOverdue(): void;
}

/** Calls the job's function. Resolves once that has ended or been given up on, and rejects if the channel closes. */
export async function runAttempt(job: Job, token: number, attempt: Attempt, watch: Watch): Promise<Result> {
  const { channel, name, timeoutMs, graceMs, work } = job;
  const { clock, logger, registry } = channel;
  const { observer, scope } = watch;
  const scheduledAt = new Date(attempt.scheduledAt);
  const fields = { cron: name, scheduledAt, attempt: attempt.attempt };
  const startedAt = clock.now();
  const timers: (() => void)[] = [];
  let cutShort: { outcome: 'timed-out' | 'aborted'; error: string } | undefined;
  let result: Result | undefined;

  const after = (delayMs: number, callback: () => void) => {
    if (delayMs < Infinity) timers.push(clock.after(delayMs, () => result || callback()));
  };
  const finish = (outcome: Result['outcome'], error?: string) => {
    const durationMs = Math.round(clock.now() - startedAt);
    result ??= { outcome, durationMs, error: error?.slice(0, MAX_ERROR_LENGTH).toWellFormed(), ...cutShort };
    observer.wake();
  };
  const cut = (outcome: 'timed-out' | 'aborted', reason: CoterieError) => {
    // An abort has the last word, since no further attempt may follow it.
    const first = !cutShort;
    if (cutShort?.outcome !== 'aborted') cutShort = { outcome, error: reason.message };
    if (!first) return;
    logger[outcome === 'aborted' ? 'warn' : 'error'](fields, `The cron ${name} is told to stop. ${reason.message}`);
    scope.end(reason);
    after(graceMs, () => abandon(outcome));
  };
  const abandon = (outcome: 'timed-out' | 'aborted') => {
    logger.error(fields, `The cron ${name} goes on without waiting for this run. Later runs may overlap it`);
    finish(outcome);
  };
  // A function that returns after its signal may have left its work half done, so that is no success.
  const onReturn = () =>
    scope.signal.aborted ? finish('interrupted', explain(scope.signal.reason)) : finish('succeeded');
  const onThrow = (err: unknown) => {
    logger[scope.signal.aborted ? 'warn' : 'error']({ ...fields, err }, `The cron ${name} failed`);
    finish(scope.signal.aborted ? 'interrupted' : 'failed', explain(err));
  };
  const isOver = () => {
    const ordered = (key: string) => !result && registry.peek(job.prefix + key)?.value === attempt.scheduledAt;
    if (ordered(CRON_KEYS.abort)) cut('aborted', new CoterieError('ABORTED', 'The run was aborted'));
    if (ordered(CRON_KEYS.abandon)) abandon('aborted');
    return result !== undefined;
  };

  after(timeoutMs, () => cut('timed-out', new CoterieError('TIMEOUT', `The run took more than ${timeoutMs} ms`)));
  after(watch.overdueInMs, () => {
    const help = 'Set timeoutMs, or end the run with `coterie cron NAME abort`';
    logger.warn(fields, `The cron ${name} still runs as its next tick is due, and holds that up. ${help}`);
    watch.onOverdue();
  });
  const run = { scheduledAt, attempt: attempt.attempt, token, signal: scope.signal };
  (async () => work(run))().then(onReturn, onThrow);
  try {
    await observer.until(isOver, {}, 'the run');
    return result as Result;
  } finally {
    for (const cancel of timers) cancel();
  }
}
