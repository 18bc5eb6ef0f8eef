import type { Lease } from '../../channel/lease.ts';
import { CoterieError } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import { sleep } from '../../common/wait.ts';
import type { AnyChannel } from '../service.ts';
import type { Hanging, State } from './state.ts';
import type { Delivery, MessageStore } from './store.ts';

/** What a handler is told beside the payload. */
export interface MessageContext {
  /** An idempotency key: the same in every attempt and delivery of this message, if `hasId`. */
  readonly id: string;
  /** False for another program's message that has no id. `id` is then random, and new if the message comes again. */
  readonly hasId: boolean;
  /** The sender's headers. */
  readonly headers: Readonly<Record<string, unknown>>;
  /** The media type of the stored bytes. */
  readonly contentType: string | undefined;
  /** From 1. The count goes on when the task moves to another member. */
  readonly attempt: number;
  /** Fires when `timeoutMs` has passed, and when the task must stop. An attempt that the latter ends is not counted. */
  readonly signal: AbortSignal;
}

/** Handles one message, and fails by throwing. */
export type MessageHandler<T> = (payload: T, context: MessageContext) => unknown;

/** What the tasks of one member share, under one lease. */
export interface TaskContext<T> {
  readonly channel: AnyChannel;
  readonly name: string;
  readonly prefix: string;
  readonly lease: Lease;
  readonly store: MessageStore<T>;
  readonly handler: MessageHandler<T>;
  state(): State;
}

/** An attempt that is `interrupted` is not counted. */
export type Outcome = 'succeeded' | 'interrupted' | { readonly err: unknown };

/** How long a handler that was told to stop may take to do so. */
const GRACE_MS = 10_000;
/** A handler that has no time limit is reported as hanging after this long. */
const HANGING_MS = 30_000;
/** Its time is reported in such steps, since each change is a write to the registry. */
const REPORT_STEP_MS = 10_000;
const OVERDUE = 'The handler held the message for longer than the broker allows (consumer_timeout)';

/** One call of the handler, with its time limit. */
export class Attempt<T> {
  /** May settle before `ended` does, if the handler ignores its signal. */
  readonly outcome: Promise<Outcome>;
  readonly #context: TaskContext<T>;
  readonly #delivery: Delivery<T>;
  readonly #number: number;
  readonly #startedAt: number;
  readonly #scope: Scope;
  readonly #ended = new Scope();
  #result: Outcome | undefined;
  #cancelTimer: (() => void) | undefined;

  /** `stop` fires when the task must stop, or the message is taken back. */
  constructor(context: TaskContext<T>, delivery: Delivery<T>, number: number, stop: AbortSignal) {
    this.#context = context;
    this.#delivery = delivery;
    this.#number = number;
    this.#startedAt = context.channel.clock.now();
    this.#scope = new Scope(stop);
    this.applyTimeLimit();
    void this.#call(stop);
    this.outcome = this.#awaitOutcome();
  }

  /** Fires when the handler has ended, or has been left behind for ignoring its time limit. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Defined while the handler has run for suspiciously long. */
  get hanging(): Hanging | undefined {
    const { channel, state } = this.#context;
    const { timeoutMs } = state().settings;
    const elapsedMs = channel.clock.now() - this.#startedAt;
    if (this.ended.aborted || elapsedMs < Math.max(HANGING_MS, timeoutMs === Infinity ? 0 : timeoutMs))
      return undefined;
    const { id, fingerprint = id } = this.#delivery;
    const runningMs = elapsedMs - (elapsedMs % REPORT_STEP_MS);
    return { id: fingerprint.toWellFormed(), member: channel.self.name, attempt: this.#number, runningMs };
  }

  /** Follows the setting as it is now, so that an operator can end a handler that already hangs. */
  applyTimeLimit(): void {
    if (this.#result) return;
    const { clock } = this.#context.channel;
    const { timeoutMs } = this.#context.state().settings;
    this.#cancelTimer?.();
    if (timeoutMs === Infinity) return;
    this.#cancelTimer = clock.after(Math.max(0, this.#startedAt + timeoutMs - clock.now()), () => {
      const err = new CoterieError('TIMEOUT', `The handler took longer than its limit of ${timeoutMs} ms`);
      this.#result = { err };
      this.#cancelTimer = clock.after(Math.min(timeoutMs, GRACE_MS), () => this.#leaveBehind());
      this.#scope.end(err);
    });
  }

  async #call(stop: AbortSignal): Promise<void> {
    const delivery = this.#delivery;
    const { handler } = this.#context;
    try {
      const { id, fingerprint, headers = {}, contentType } = delivery;
      const { signal } = this.#scope;
      await handler(delivery.read(), { id, hasId: !fingerprint, headers, contentType, attempt: this.#number, signal });
      this.#result ??= 'succeeded';
    } catch (err) {
      this.#result ??= stop.aborted ? 'interrupted' : { err };
    }
    this.#cancelTimer?.();
    this.#ended.end();
    this.#scope.end();
  }

  async #awaitOutcome(): Promise<Outcome> {
    const { channel, name, lease } = this.#context;
    await sleep(channel.clock, Infinity, this.#scope.signal);
    // The message is no longer ours, so even a success could not be acknowledged.
    if (this.#delivery.overdue) return { err: new CoterieError('TIMEOUT', OVERDUE) };
    if (this.#delivery.signal.aborted) return 'interrupted';
    if (this.#result) return this.#result;
    // Without a lease the message is another's, and a broker gives it to nobody while this consumer holds it.
    await sleep(channel.clock, lease.valid ? GRACE_MS : channel.failureTimeoutMs / 10, this.ended);
    if (this.#result) return this.#result;
    const fields = { processor: name, id: this.#delivery.id };
    channel.logger.warn(fields, `A handler of ${name} ignores its signal. Its message goes back`);
    return 'interrupted';
  }

  #leaveBehind(): void {
    const { channel, name } = this.#context;
    const fields = { processor: name, id: this.#delivery.id };
    channel.logger.warn(fields, `A handler of ${name} ignores its time limit. It may still run, but the task goes on`);
    this.#ended.end();
  }
}
