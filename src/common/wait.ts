import type { Clock } from '../../protocols/host.ts';
import { onAbort } from './abort.ts';
import { CoterieError } from './errors.ts';
import { refuseUnknown } from './options.ts';
import { Scope } from './scope.ts';

/** How a caller gives up on a call that waits. */
export interface WaitOptions {
  /** When it fires, the call stops waiting and rejects. */
  signal?: AbortSignal | undefined;
  /** How long the call may wait. Each call has its own default. */
  timeoutMs?: number | undefined;
}

const WAIT_KEYS = ['signal', 'timeoutMs'];

/** Checks the options of a call, which may have `others` too, and gives those that are about waiting. */
export function waitOf(options: WaitOptions = {}, ...others: string[]): WaitOptions {
  refuseUnknown('This call', options, [...others, ...WAIT_KEYS], 'INVALID_ARGUMENT');
  const { signal, timeoutMs } = options;
  if (timeoutMs !== undefined && !(typeof timeoutMs === 'number' && timeoutMs >= 0)) {
    throw new CoterieError('INVALID_ARGUMENT', 'timeoutMs takes a number of milliseconds, 0 or more');
  }
  if (signal !== undefined && typeof signal?.aborted !== 'boolean') {
    throw new CoterieError('INVALID_ARGUMENT', 'signal takes an AbortSignal');
  }
  return { signal, timeoutMs };
}

/** As `waitOf`, and refuses a signal that has already fired. */
export function checkWait(options: WaitOptions, what: string, ...others: string[]): void {
  const { signal } = waitOf(options, ...others);
  if (signal?.aborted) throw aborted(what, signal);
}

/** Calls `giveUp` once, when the time is up or the signal fires. Returns a function that disarms it. */
export function onGiveUp(
  clock: Clock,
  { signal, timeoutMs = Infinity }: WaitOptions,
  what: string,
  giveUp: (error: CoterieError) => void,
): () => void {
  const end = (error: CoterieError) => {
    disarm();
    giveUp(error);
  };
  const onTime = () => end(new CoterieError('TIMEOUT', `Gave up on ${what} after ${timeoutMs} ms`));
  const cancelTimer = timeoutMs === Infinity ? undefined : clock.after(timeoutMs, onTime);
  const unlisten = signal && onAbort(signal, () => end(aborted(what, signal)));
  const disarm = () => {
    cancelTimer?.();
    unlisten?.();
  };
  return disarm;
}

/** What `withDeadline` gives to each step: the signal stands for the whole call's limit. */
export interface Deadline extends WaitOptions {
  readonly signal: AbortSignal;
}

/**
 * Gives the steps of `work` one time limit between them. It rejects with TIMEOUT, which outside a primary view says
 * why; with ABORTED; or with the reason of `closing`.
 */
export async function withDeadline<R>(
  channel: { readonly clock: Clock; status(): { why?: string | undefined } },
  limit: WaitOptions,
  what: string,
  work: (wait: Deadline) => Promise<R>,
  closing?: AbortSignal,
): Promise<R> {
  checkWait(limit, what);
  const scope = new Scope(closing);
  const disarm = onGiveUp(channel.clock, limit, what, (error) => {
    const why = error.code === 'TIMEOUT' && channel.status().why;
    scope.end(why ? new CoterieError('TIMEOUT', `${error.message}. ${why}`) : error);
  });
  try {
    return await work({ signal: scope.signal, timeoutMs: Infinity });
  } catch (error) {
    throw scope.signal.aborted ? scope.signal.reason : error;
  } finally {
    disarm();
    scope.end();
  }
}

/**
 * For several registry operations in a row: gives each what is left of the caller's `timeoutMs`. Unlike `withDeadline`,
 * it leaves the error to the operation, which alone knows whether its write was applied.
 */
export function countdown(clock: Clock, options?: WaitOptions): () => WaitOptions {
  const { signal, timeoutMs } = waitOf(options);
  if (timeoutMs === undefined) return () => ({ signal });
  const endsAt = clock.now() + timeoutMs;
  return () => ({ signal, timeoutMs: Math.max(0, Math.round(endsAt - clock.now())) });
}

/** Settles as `work` does, unless the time is up or the signal fires first. */
export function within<T>(clock: Clock, options: WaitOptions, what: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject);
    checkWait(options, what);
    const disarm = onGiveUp(clock, options, what, reject);
    work.then(disarm, disarm);
  });
}

/** Resolves after `delayMs`, or as soon as the signal fires. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => void onGiveUp(clock, { signal, timeoutMs: delayMs }, 'a pause', () => resolve()));
}

function aborted(what: string, signal: AbortSignal | undefined): CoterieError {
  return new CoterieError('ABORTED', `Gave up on ${what}: the signal fired`, { cause: signal?.reason });
}

/** Promises that wait for some state to come about. Whoever changes the state calls `check`. */
export class Conditions {
  readonly #clock: Clock;
  readonly #waiting = new Set<{ holds(): boolean; settle(error?: unknown): void }>();
  #closed: CoterieError | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  until(holds: () => boolean, options: WaitOptions, what: string): Promise<void> {
    return new Promise((resolve, reject) => {
      checkWait(options, what);
      if (holds()) return resolve();
      if (this.#closed) return reject(this.#closed);
      const settle = (error?: unknown) => {
        disarm();
        this.#waiting.delete(waiting);
        if (error) reject(error);
        else resolve();
      };
      const waiting = { holds, settle };
      const disarm = onGiveUp(this.#clock, options, what, settle);
      this.#waiting.add(waiting);
    });
  }

  check(): void {
    for (const { holds, settle } of this.#waiting) {
      try {
        if (holds()) settle();
      } catch (error) {
        settle(error);
      }
    }
  }

  close(error: CoterieError): void {
    this.#closed = error;
    for (const { settle } of this.#waiting) settle(error);
  }
}
