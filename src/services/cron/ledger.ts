// What a cron job keeps in the registry, beside the entries of the singleton that it is. Only the holder of the seat
// writes the ledger. Any member may write the other entries, which ask something of that holder.
import type { AnyChannel } from '../service.ts';
import { cover, type Span } from './spans.ts';

/** How many attempts a job remembers. */
export const MAX_HISTORY = 20;

/** The last parts of a job's keys. */
export const CRON_KEYS = {
  ledger: 'ledger',
  /** Present while the job is paused. */
  paused: 'paused',
  /** How many runs have been asked for by hand. */
  requests: 'requests',
  /** Owned: the `scheduledAt` of a run that is to end. */
  abort: 'abort',
  /** Owned: the same, for a run that is not to be waited for. */
  abandon: 'abandon',
  /** The wall time at which the job was first found to have no provider. */
  gone: 'gone',
} as const;

/**
 * How an attempt ended.
 * - `succeeded`, `failed`: it returned, or threw, before its signal fired.
 * - `timed-out`, `aborted`: it was cut short by `timeoutMs`, or by `abort()`.
 * - `interrupted`: it ended after its member was told to hand over or to close.
 * - `lost`: it reported no end, as its member died or was cut off.
 * - `missed`: it could not start within `lateMs`. Only the first of a series is recorded.
 */
export type CronOutcome = 'succeeded' | 'failed' | 'timed-out' | 'aborted' | 'interrupted' | 'lost' | 'missed';

/** One attempt at a tick, or at a run that was asked for. Times are in milliseconds since 1970. */
export interface Attempt {
  readonly scheduledAt: number;
  /** From 1. */
  readonly attempt: number;
  /** For a run that was asked for: it serves all requests up to this one. */
  readonly request?: number | undefined;
}

/** An attempt that has been claimed. */
export interface Started extends Attempt {
  readonly member: string;
  readonly startedAt: number;
  /** Whether the next tick has come due while it runs. */
  readonly overdue?: boolean;
}

/** How an attempt went. */
export interface Result {
  readonly outcome: CronOutcome;
  readonly durationMs?: number | undefined;
  readonly error?: string | undefined;
}

/** An attempt that is over. */
export type Ended = Started & Result;

/** A stored format: 0.1.0 wrote the first two fields, so every other is optional. */
export interface Ledger {
  readonly founding: string | undefined;
  /** The scheduled times that must not start again. */
  readonly spans: readonly Span[];
  readonly pattern?: string;
  /** Where the code states none, this is the zone that all members use. */
  readonly timezone?: string | undefined;
  /** The last request for a run that has been taken up. */
  readonly served?: number;
  /** Whether the holder has seen a pause whose ticks it has yet to skip. */
  readonly paused?: boolean;
  readonly running?: Started | undefined;
  /** The attempt that is to follow one that did not succeed. */
  readonly retry?: Attempt | undefined;
  /** Oldest first. */
  readonly history?: readonly Ended[];
  /** When the last attempt that succeeded began. It outlasts the history. */
  readonly succeededAt?: number | undefined;
}

/** A job's entries, from this member's own copy. */
export function readJob({ registry }: AnyChannel, prefix: string) {
  return {
    ledger: registry.peek<Ledger>(prefix + CRON_KEYS.ledger)?.value,
    /** The version of the entry. Undefined if the job is not paused. */
    pause: registry.peek(prefix + CRON_KEYS.paused)?.version,
    requests: registry.peek<number>(prefix + CRON_KEYS.requests)?.value ?? 0,
    gone: registry.peek<number>(prefix + CRON_KEYS.gone)?.value,
    abort: registry.peek<number>(prefix + CRON_KEYS.abort)?.value,
  };
}

/**
 * Whether the ledger is known to hold every claim. A founding may have lost some, unless an arbiter keeps the state.
 * Voters found anew only when they are forced to, and then they too may lack the last writes.
 */
export function isComplete(channel: AnyChannel, ledger: Ledger | undefined): ledger is Ledger {
  if (!ledger) return false;
  return (channel.durable && !channel.voters) || ledger.founding === channel.status().founding;
}

/** The ledger once an attempt is over. Another follows if it did not succeed, up to `attempts` in all. */
export function afterAttempt(ledger: Ledger, started: Started, result: Result, attempts: number): Ledger {
  const { overdue, ...ended } = { ...started, ...result };
  const { scheduledAt, attempt, request, outcome, startedAt } = ended;
  const again = attempt < attempts && outcome !== 'succeeded' && outcome !== 'aborted';
  return {
    ...ledger,
    running: undefined,
    retry: again ? { scheduledAt, attempt: attempt + 1, request } : undefined,
    history: [...(ledger.history ?? []), ended].slice(-MAX_HISTORY),
    succeededAt: outcome === 'succeeded' ? startedAt : ledger.succeededAt,
  };
}

/** A ledger from a backup. The old cluster may have run any tick, retry or request since, so none of them runs again. */
export function afterRestore(ledger: Ledger, requests: number, takenAtMs: number, nowMs: number): Ledger {
  const unknown = { outcome: 'lost', error: 'It was under way when the backup was taken' } as const;
  const ended = ledger.running ? afterAttempt(ledger, ledger.running, unknown, 0) : ledger;
  const spans = cover(ledger.spans, [Math.min(takenAtMs, nowMs), nowMs]);
  return { ...ended, spans, retry: undefined, served: requests };
}
