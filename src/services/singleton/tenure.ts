import type { Lease } from '../../channel/lease.ts';
import { CoterieError } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import type { Term } from '../../common/term.ts';
import { sleep } from '../../common/wait.ts';
import type { AnyChannel } from '../service.ts';

/** How long after its signal a service may take to stop before that is reported. */
const SLOW_STOP_MS = 10_000;

export interface Lifecycle {
  /** Returns once the service is set up. If it throws, the next provider gets a turn. */
  start?: ((term: Term) => unknown) | undefined;
  /** Runs after the term's signal has fired: once for each `start`, even one that threw, and never beside it. */
  stop?: (() => unknown) | undefined;
}

/** One term of a provider, from `start` to the end of `stop`. */
export class Tenure {
  readonly term: Term;
  /** Whether `start` threw while it was still wanted. */
  failed = false;
  readonly #channel: AnyChannel;
  readonly #label: string;
  readonly #lease: Lease;
  readonly #scope: Scope;
  #started: Promise<void> | undefined;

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

  /** Resolves once `start` has ended, either way. */
  get started(): Promise<void> | undefined {
    return this.#started;
  }

  /** Resolves once `stop` has ended. It never rejects. */
  async run(service: Lifecycle): Promise<void> {
    const { clock, logger } = this.#channel;
    this.#started = this.#start(service);
    await sleep(clock, Infinity, this.term.signal);
    const cancel = clock.after(SLOW_STOP_MS, () => {
      const consequence = 'No other provider starts until it has, or until this member is gone';
      logger.error({}, `The ${this.#label} has not stopped ${SLOW_STOP_MS} ms after its signal. ${consequence}`);
    });
    this.#channel.once('close', cancel);
    await this.#started;
    try {
      await service.stop?.();
    } catch (err) {
      logger.error({ err }, `stop() of the ${this.#label} failed`);
    }
    cancel();
    this.#channel.off('close', cancel);
  }

  end(why: string, cause?: unknown): void {
    if (!this.term.signal.aborted) this.#scope.end(new CoterieError('STEPPED_DOWN', why, { cause }));
  }

  async #start(service: Lifecycle): Promise<void> {
    try {
      await service.start?.(this.term);
    } catch (err) {
      // Throwing is a usual way to obey the signal.
      this.failed = !this.term.signal.aborted;
      this.#channel.logger[this.failed ? 'error' : 'debug']({ err }, `start() of the ${this.#label} failed`);
      this.end('start() failed', err);
    }
  }
}
