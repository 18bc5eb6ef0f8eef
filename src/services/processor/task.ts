import { hasCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import { sleep } from '../../common/wait.ts';
import { putOwned, releaseOwned, uniqueId } from '../owned.ts';
import { explain } from '../remote-error.ts';
import { Attempt, type TaskContext } from './attempt.ts';
import { AttemptCount } from './attempt-count.ts';
import { type FailureRecord, runningClaims } from './state.ts';
import type { Delivery } from './store.ts';

/** Each task may have a failed message, and one transaction renews them all. */
const MAX_ERROR_LENGTH = 8192;

/** One claim in the registry and, once its turn has come, one consumer of the store. */
export class Task<T> {
  /** Whether it is the only task, which keeps the order. */
  readonly exclusive: boolean;
  /** Settles when the last handler has ended, and the claim is given up. It rejects if the store fails. */
  readonly ended: Promise<void>;
  readonly #context: TaskContext<T>;
  readonly #key: string;
  readonly #scope: Scope;
  #version = 0;
  #attempt: Attempt<T> | undefined;
  #warnedOfNoId = false;

  constructor(context: TaskContext<T>, exclusive: boolean) {
    this.#context = context;
    this.exclusive = exclusive;
    this.#key = `${context.prefix}tasks/${uniqueId(context.channel)}`;
    this.#scope = new Scope(context.lease.signal);
    this.ended = this.#run();
  }

  /** The latest call of the handler. */
  get attempt(): Attempt<T> | undefined {
    return this.#attempt;
  }

  /** True from `stop()` on. */
  get stopping(): boolean {
    return this.#scope.signal.aborted;
  }

  /** Signals the handler, and takes no further message. */
  stop(): void {
    this.#scope.end();
  }

  async #run(): Promise<void> {
    const { channel, store, state, lease } = this.#context;
    const { signal } = this.#scope;
    try {
      this.#version = await putOwned(channel, this.#key, channel.self.name, signal);
      await channel.until(() => runningClaims(state()).some(({ key }) => key === this.#key), { signal }, 'a turn');
      signal.throwIfAborted();
      for await (const delivery of store.consume({ exclusive: this.exclusive, signal })) {
        await this.#process(delivery);
        if (signal.aborted || !lease.valid) return;
      }
      throw new Error('The store was closed');
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.stop();
      if (this.#attempt) await sleep(channel.clock, Infinity, this.#attempt.ended);
      await releaseOwned(channel, this.#key, lease);
    }
  }

  async #process(delivery: Delivery<T>): Promise<void> {
    const { lease, state } = this.#context;
    const count = new AttemptCount(this.#context, { key: this.#key, version: this.#version }, delivery);
    const scope = new Scope(this.#scope.signal, delivery.signal);
    const { signal } = scope;
    const mayGoOn = () => !signal.aborted && lease.valid;
    if (delivery.fingerprint) this.#warnOfNoId();
    try {
      // Where tasks run side by side, a message can come back before the news of its failure does.
      if (!this.exclusive) await count.refresh(signal);
      await count.recover();
      while (mayGoOn()) {
        const { record } = count;
        if (record && record.attempts >= state().settings.maxAttempts)
          return await this.#giveUp(delivery, count, record);
        await this.#awaitHandler(signal);
        if (mayGoOn()) await count.begin();
        if (!mayGoOn()) return await count.cancel();
        const number = (count.record?.attempts ?? 0) + 1;
        this.#attempt = new Attempt(this.#context, delivery, number, signal);
        const outcome = await this.#attempt.outcome;
        if (outcome === 'interrupted') return await count.cancel();
        if (outcome === 'succeeded') return await count.clear('succeeded').then(() => delivery.acknowledge());
        this.#logFailure(delivery.id, number, outcome.err);
        await count.fail(explain(outcome.err, MAX_ERROR_LENGTH));
        await this.#awaitRetry(number, signal);
      }
    } catch (error) {
      // The message comes again.
      if (!signal.aborted && !hasCode(error, 'OUTCOME_UNKNOWN')) throw error;
    } finally {
      scope.end();
    }
  }

  /** A handler whose attempt is over may still run, and the next must not overlap it. */
  async #awaitHandler(signal: AbortSignal): Promise<void> {
    const ended = this.#attempt?.ended;
    if (ended?.aborted === false) await sleep(this.#context.channel.clock, Infinity, new Scope(signal, ended).signal);
  }

  #logFailure(id: string, attempts: number, err: unknown): void {
    const { channel, name } = this.#context;
    channel.logger.warn({ err, processor: name, id, attempts }, `Attempt ${attempts} at a message of ${name} failed`);
  }

  #warnOfNoId(): void {
    if (this.#warnedOfNoId) return;
    this.#warnedOfNoId = true;
    const { channel, name } = this.#context;
    const advice = 'so a repeat cannot be told from a new message. Have its sender set one';
    channel.logger.warn({ processor: name }, `A message of ${name} has no id, ${advice}`);
  }

  /** Follows changes to the settings, so that an operator can cut a long delay short. */
  async #awaitRetry(attempts: number, signal: AbortSignal): Promise<void> {
    const { channel, state } = this.#context;
    const failedAt = channel.clock.now();
    for (let { settings } = state(); attempts < settings.maxAttempts; { settings } = state()) {
      const timeoutMs = Math.max(0, failedAt + settings.retryDelayMs - channel.clock.now());
      const { retryDelayMs } = settings;
      const changed = () => state().settings.retryDelayMs !== retryDelayMs || state().settings.maxAttempts <= attempts;
      try {
        await channel.until(changed, { signal, timeoutMs }, 'the next attempt');
      } catch {
        return;
      }
    }
  }

  async #giveUp(delivery: Delivery<T>, count: AttemptCount<T>, failure: FailureRecord): Promise<void> {
    const { channel, name, state } = this.#context;
    const { id, attempts } = failure;
    let { error } = failure;
    const fields = { processor: name, id, attempts, error };
    if (state().settings.deadLetter) {
      try {
        await count.clear('dead-letter');
        await delivery.deadLetter(error);
        return channel.logger.error(fields, `A message of ${name} failed ${attempts} times, and is now a dead letter`);
      } catch (cause) {
        // The store is not at fault, and the message comes again.
        if (delivery.signal.aborted || hasCode(cause, 'OUTCOME_UNKNOWN')) return;
        error += ` (It could not become a dead letter. ${explain(cause)})`;
      }
    }
    await count.giveUp({ ...failure, error });
    channel.logger.error(fields, `${name} is deactivated, as a message failed ${attempts} times. Retry or discard it`);
  }
}
