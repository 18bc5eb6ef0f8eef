// What a cron job's entries say, read from this member's own copy.
import { type AnyChannel, prefixOf } from '../service.ts';
import { type CronOutcome, type Ended, readJob, type Started } from './ledger.ts';

/** An attempt that has started. */
export interface CronAttempt {
  /** The tick; or for a run that was asked for, when its first attempt began. */
  readonly scheduledAt: Date;
  /** By its member's clock. */
  readonly startedAt: Date;
  /** The name of the member that ran it. */
  readonly member: string;
  /** From 1. It is 0 for a tick that was missed. */
  readonly attempt: number;
  /** Whether it was asked for with `runNow()`. */
  readonly manual: boolean;
}

/** An attempt that is over. */
export interface CronRecord extends CronAttempt {
  /** How it ended. */
  readonly outcome: CronOutcome;
  /** Undefined if it was lost or missed. */
  readonly durationMs: number | undefined;
  /** Why it did not succeed, with the chain of causes. */
  readonly error: string | undefined;
}

/** The state of a cron job. */
export interface CronStatus {
  /** Undefined until a member has taken the job up. */
  readonly pattern: string | undefined;
  /** The zone that the pattern is read in. */
  readonly timezone: string | undefined;
  /** Whether ticks are skipped. */
  readonly paused: boolean;
  /** The attempt that is under way. It is overdue once the next tick has come due. */
  readonly running: (CronAttempt & { readonly overdue: boolean }) | undefined;
  /** The attempt that waits for `retryDelayMs` to pass. */
  readonly retrying: Pick<CronAttempt, 'scheduledAt' | 'attempt'> | undefined;
  /** When the last attempt that succeeded began. */
  readonly lastSuccessAt: Date | undefined;
  /** The last attempt in the history that did not succeed. */
  readonly lastFailure: CronRecord | undefined;
  /** The last 20 attempts, oldest first. */
  readonly history: CronRecord[];
}

/** It costs the cluster nothing and needs no primary view, but may be out of date. */
export function peekCron(channel: AnyChannel, name: string): CronStatus {
  const { ledger, pause } = readJob(channel, prefixOf('cron', name));
  const { pattern, timezone, running, retry, succeededAt } = ledger ?? {};
  const history = ledger?.history?.map(recordOf) ?? [];
  return {
    pattern,
    timezone,
    paused: pause !== undefined,
    running: running && { ...attemptOf(running), overdue: running.overdue === true },
    retrying: retry && { scheduledAt: new Date(retry.scheduledAt), attempt: retry.attempt },
    lastSuccessAt: succeededAt === undefined ? undefined : new Date(succeededAt),
    lastFailure: history.findLast(({ outcome }) => outcome !== 'succeeded'),
    history,
  };
}

/** A stored attempt, as users see it. */
export function recordOf(ended: Ended): CronRecord {
  return { ...attemptOf(ended), outcome: ended.outcome, durationMs: ended.durationMs, error: ended.error };
}

function attemptOf({ scheduledAt, startedAt, member, attempt, request }: Started): CronAttempt {
  return {
    scheduledAt: new Date(scheduledAt),
    startedAt: new Date(startedAt),
    member,
    attempt,
    manual: Boolean(request),
  };
}
