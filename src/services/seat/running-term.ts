import type { Lease } from '../../channel/lease.ts';
import { Pacer } from '../../channel/pacer.ts';
import { onAbort } from '../../common/abort.ts';
import { CoterieError } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import type { Term } from '../../common/term.ts';
import type { AnyChannel } from '../service.ts';

/** How long after its signal a service may take to stop before that is reported. */
const SLOW_STOP_MS = 10_000;
const FIRST_BACK_OFF_MS = 250;
const LONGEST_BACK_OFF_MS = 30_000;

/** What runs for the length of a term. */
export interface Lifecycle {
  /** Returns once the service is set up. If it throws, the next provider gets a turn. */
  start?: ((term: Term) => unknown) | undefined;
  /** Runs after the term's signal has fired: once for each `start`, even one that threw, and never beside it. */
  stop?: (() => unknown) | undefined;
}

/** How long to wait after `start` has failed this many times in a row. */
export const backOffMs = (failures: number) => Math.min(FIRST_BACK_OFF_MS * 2 ** (failures - 1), LONGEST_BACK_OFF_MS);

/** The reason of a term's signal when the term is ended on purpose. */
export const steppedDown = (why: string, cause?: unknown) => new CoterieError('STEPPED_DOWN', why, { cause });

/** One term, from `start` to the end of `stop`. */
export class RunningTerm {
  /** What the service is given. */
  readonly term: Term;
  /** Set if `start` threw while it was still wanted. */
  failure: { readonly error: unknown } | undefined;
  /** Resolves once `start` has ended, either way. */
  started: Promise<void> | undefined;
  readonly #channel: AnyChannel;
  readonly #label: string;
  readonly #lease: Lease;
  readonly #scope: Scope;

  constructor(channel: AnyChannel, label: string, token: number, lease: Lease, closing: AbortSignal) {
    this.#channel = channel;
    this.#label = label;
    this.#lease = lease;
    this.#scope = new Scope(lease.signal, closing);
    this.term = Object.freeze({ token, signal: this.#scope.signal });
  }

  /** Reads the clock, so it is right even on the first read after a pause. */
  get active(): boolean {
    return this.#lease.valid && !this.term.signal.aborted;
  }

  /** Resolves once `stop` has ended. It never rejects. */
  async run(service: Lifecycle): Promise<void> {
    const channel = this.#channel;
    // Thousands of terms end with one lease. Their signals fire at once, and their `stop`s take turns.
    const ended = new Promise<void>((resolve) => onAbort(this.term.signal, () => Pacer.of(channel).add(resolve)));
    this.started = this.#start(service);
    await ended;
    const cancelReport = reportSlowStop(channel, this.#label);
    await this.started;
    try {
      await service.stop?.();
    } catch (err) {
      channel.logger.error({ err }, `stop() of the ${this.#label} failed`);
    }
    cancelReport();
  }

  /** Fires the term's signal, unless it has fired. */
  end(reason: CoterieError): void {
    this.#scope.end(reason);
  }

  async #start(service: Lifecycle): Promise<void> {
    try {
      await service.start?.(this.term);
    } catch (err) {
      // Throwing is a usual way to obey the signal.
      if (!this.term.signal.aborted) this.failure = { error: err };
      this.#channel.logger[this.failure ? 'error' : 'debug']({ err }, `start() of the ${this.#label} failed`);
      this.end(steppedDown('start() failed', err));
    }
  }
}

/** The timers of a channel's terms that are stopping. None may keep the process alive once the channel has closed. */
const slowStopTimers = new WeakMap<AnyChannel, Set<() => void>>();

function reportSlowStop(channel: AnyChannel, label: string): () => void {
  if (channel.state === 'closed') return () => {};
  const timers = slowStopTimers.get(channel) ?? new Set();
  if (!slowStopTimers.has(channel)) {
    slowStopTimers.set(channel, timers);
    channel.once('close', () => {
      for (const cancel of timers) cancel();
    });
  }
  const cancel = channel.clock.after(SLOW_STOP_MS, () => {
    const consequence = 'No other provider starts until it has, or until this member is gone';
    channel.logger.error({}, `The ${label} has not stopped ${SLOW_STOP_MS} ms after its signal. ${consequence}`);
  });
  timers.add(cancel);
  return () => {
    timers.delete(cancel);
    cancel();
  };
}
