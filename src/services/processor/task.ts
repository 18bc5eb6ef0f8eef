import type { Lease } from '../../channel/lease.ts';
import type { Transaction } from '../../channel/registry.ts';
import { hasCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import { sleep } from '../../common/wait.ts';
import { putOwned, releaseOwned, uniqueId } from '../owned.ts';
import { explain } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';
import { type Failure, failureKey, runningClaims, type State } from './state.ts';
import type { Delivery, MessageStore } from './store.ts';

export interface MessageContext {
  /** The same in every attempt and delivery of this message. */
  readonly id: string;
  /** From 1. The count goes on when the task moves to another member. */
  readonly attempt: number;
  /** Fires when the task must stop. An attempt that fails after that is not counted. */
  readonly signal: AbortSignal;
}

export type MessageHandler<T> = (payload: T, context: MessageContext) => unknown;

/** What the tasks of one member share, under one lease. */
export interface Workplace<T> {
  readonly channel: AnyChannel;
  readonly name: string;
  readonly prefix: string;
  readonly lease: Lease;
  readonly store: MessageStore<T>;
  readonly handler: MessageHandler<T>;
  state(): State;
}

/** How long a handler that was told to stop may still succeed. */
const GRACE_MS = 10_000;
const MAX_ERROR_LENGTH = 1000;

/** One claim in the registry and, once its turn has come, one consumer of the store. */
export class Task<T> {
  readonly exclusive: boolean;
  /** Settles when the last handler has ended, and the claim is given up. It rejects if the store fails. */
  readonly ended: Promise<void>;
  readonly #place: Workplace<T>;
  readonly #key: string;
  readonly #scope: Scope;
  #version = 0;
  #handling: Promise<unknown> | undefined;

  constructor(place: Workplace<T>, exclusive: boolean) {
    this.#place = place;
    this.exclusive = exclusive;
    this.#key = `${place.prefix}tasks/${uniqueId(place.channel)}`;
    this.#scope = new Scope(place.lease.signal);
    this.ended = this.#run();
  }

  get stopping(): boolean {
    return this.#scope.signal.aborted;
  }

  stop(): void {
    this.#scope.end();
  }

  async #run(): Promise<void> {
    const { channel, store, state, lease } = this.#place;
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
      await this.#handling;
      await releaseOwned(channel, this.#key, lease);
    }
  }

  async #process(delivery: Delivery<T>): Promise<void> {
    const { channel, prefix, lease, state } = this.#place;
    const { registry } = channel;
    const key = failureKey(prefix, delivery.id);
    const scope = new Scope(this.#scope.signal, delivery.signal);
    const { signal } = scope;
    try {
      // Where tasks run side by side, a message can come back before the news of its failure does.
      let failure = this.exclusive
        ? registry.peek<Failure>(key)?.value
        : await registry.get<Failure>(key, { signal, timeoutMs: Infinity });
      // A handler that was given up on may still run.
      if (this.#handling) await channel.within({ signal }, 'the last handler', this.#handling);
      while (!signal.aborted && lease.valid) {
        if (failure && failure.attempts >= state().settings.maxAttempts) return await this.#giveUp(delivery, failure);
        const attempts = (failure?.attempts ?? 0) + 1;
        const outcome = await this.#attempt(delivery, attempts, signal);
        if (outcome === 'done') return await this.#settle(key, failure, () => delivery.acknowledge());
        if (signal.aborted) return;
        failure = await this.#noteFailure(delivery.id, attempts, outcome.err);
        await this.#awaitRetry(attempts, signal);
      }
    } catch (error) {
      // The message comes again.
      if (!signal.aborted && !hasCode(error, 'OUTCOME_UNKNOWN')) throw error;
    } finally {
      scope.end();
    }
  }

  async #attempt(delivery: Delivery<T>, attempt: number, signal: AbortSignal): Promise<'done' | { err: unknown }> {
    const { channel, name, handler, lease } = this.#place;
    const { id } = delivery;
    const finished = new Scope();
    const interrupted = new Scope(signal, finished.signal);
    const handling = (async () => handler(delivery.read(), { id, attempt, signal }))()
      .then(
        () => 'done' as const,
        (err: unknown) => ({ err }),
      )
      .finally(() => {
        this.#handling = undefined;
        finished.end();
      });
    this.#handling = handling;
    await sleep(channel.clock, Infinity, interrupted.signal);
    // Without a lease the message is another's, and a broker gives it to nobody while this consumer holds it.
    await sleep(channel.clock, lease.valid ? GRACE_MS : channel.failureTimeoutMs / 10, finished.signal);
    if (finished.signal.aborted) return handling;
    channel.logger.warn({ processor: name, id }, `A handler of ${name} ignores its signal. Its message goes back`);
    return { err: signal.reason };
  }

  async #noteFailure(id: string, attempts: number, err: unknown): Promise<Failure> {
    const { channel, name } = this.#place;
    const error = explain(err, MAX_ERROR_LENGTH);
    const failure: Failure = { id, attempts, error, member: channel.self.name, state: 'retrying' };
    channel.logger.warn({ err, processor: name, id, attempts }, `Attempt ${attempts} at a message of ${name} failed`);
    await this.#record(failure);
    return failure;
  }

  /** Follows changes to the settings, so that an operator can cut a long delay short. */
  async #awaitRetry(attempts: number, signal: AbortSignal): Promise<void> {
    const { channel, state } = this.#place;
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

  async #giveUp(delivery: Delivery<T>, failure: Failure): Promise<void> {
    const { channel, name, prefix, state } = this.#place;
    const { id, attempts } = failure;
    let { error } = failure;
    const fields = { processor: name, id, attempts, error };
    if (state().settings.deadLetter) {
      try {
        await this.#settle(failureKey(prefix, id), failure, () => delivery.deadLetter(error));
        return channel.logger.error(fields, `A message of ${name} failed ${attempts} times, and is now a dead letter`);
      } catch (cause) {
        // The store is not at fault, and the message comes again.
        if (delivery.signal.aborted || hasCode(cause, 'OUTCOME_UNKNOWN')) return;
        error += ` (It could not become a dead letter. ${explain(cause)})`;
      }
    }
    await this.#record({ ...failure, error, state: 'failed' });
    channel.logger.error(fields, `${name} is deactivated, as a message failed ${attempts} times. Retry or discard it`);
  }

  /** The count goes first, since nothing would remove it once the message is gone. */
  async #settle(key: string, failure: Failure | undefined, settle: () => Promise<void>): Promise<void> {
    if (failure) await this.#write({ delete: [key] });
    await settle();
  }

  #record(failure: Failure): Promise<unknown> {
    return this.#write({ put: [{ key: failureKey(this.#place.prefix, failure.id), value: failure }] });
  }

  #write(writes: Transaction): Promise<unknown> {
    const { channel, lease } = this.#place;
    const claim = { key: this.#key, version: this.#version };
    return channel.registry.transact({ ...writes, if: [claim] }, { signal: lease.signal, timeoutMs: Infinity });
  }
}
