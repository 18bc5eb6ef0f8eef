import { invalid, isWhole, refuseUnknown } from '../../common/options.ts';
import type { Term } from '../../common/term.ts';
import type { PolicyOption } from '../singleton/policy.ts';

const DEFAULT_LATE_MS = 60_000;
const LEAST_LATE_MS = 1000;
const DEFAULT_RETRY_DELAY_MS = 1000;

/**
 * What a job is given. The token is larger than that of every earlier run. The signal fires when this member has to
 * stop, when `timeoutMs` is up, and when the run is aborted.
 */
export interface CronRun extends Term {
  /** The tick; or for a run that was asked for, when its first attempt began. */
  readonly scheduledAt: Date;
  /** From 1. */
  readonly attempt: number;
}

/** The options of a `Cron`. */
export interface CronOptions {
  /** By default that of the member which first ran the job. */
  timezone?: string | undefined;
  /** How late a tick may start, as after a failover. A minute by default, or five failure time-outs if that is more. */
  lateMs?: number | undefined;
  /** How long an attempt may take before its signal fires. No limit by default. */
  timeoutMs?: number | undefined;
  /** How long to wait for an attempt that timed out or was aborted, before the next may overlap it. No limit by default. */
  graceMs?: number | undefined;
  /** How often a tick is tried until it succeeds, also if its member died in it. 1 by default: at most once. */
  attempts?: number | undefined;
  /** The pause before each further attempt. A second by default. */
  retryDelayMs?: number | undefined;
  /** Which member runs the job, as for a singleton. */
  policy?: PolicyOption | undefined;
}

/** The numbers among the options, with their defaults. */
export type Limits = Record<Exclude<keyof CronOptions, 'timezone' | 'policy'>, number>;

/** Throws if an option is unknown, or one of the numbers will not do. */
export function readLimits(options: CronOptions, failureTimeoutMs: number): Limits {
  const known = ['timezone', 'lateMs', 'timeoutMs', 'graceMs', 'attempts', 'retryDelayMs', 'policy'];
  refuseUnknown('A cron job', options, known);
  const duration = (name: keyof Limits, usual: number, least: number, most = Number.MAX_VALUE) => {
    const { [name]: value = usual } = options;
    if (typeof value === 'number' && value >= least && value <= most) return value;
    throw invalid(`${name} takes a number of milliseconds, ${least} or more`);
  };
  const { attempts = 1 } = options;
  if (attempts !== Infinity && !isWhole(attempts, 1)) throw invalid('attempts takes a whole number, 1 or more');
  return {
    attempts,
    lateMs: duration('lateMs', Math.max(DEFAULT_LATE_MS, 5 * failureTimeoutMs), LEAST_LATE_MS),
    timeoutMs: duration('timeoutMs', Infinity, 1, Infinity),
    graceMs: duration('graceMs', Infinity, 0, Infinity),
    retryDelayMs: duration('retryDelayMs', DEFAULT_RETRY_DELAY_MS, 0),
  };
}
