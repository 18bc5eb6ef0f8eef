import type { Lease } from '../../channel/lease.ts';
import { invalid } from '../../common/options.ts';
import { countdown, type WaitOptions } from '../../common/wait.ts';
import { type AnyChannel, Service } from '../service.ts';
import type { MessageHandler } from './attempt.ts';
import * as control from './control.ts';
import { Participation, type ProcessorDefinition } from './participation.ts';
import { redriveDeadLetters } from './redrive.ts';
import { readStated, type Stated } from './settings.ts';
import { type Failure, type FailureRecord, failureOf } from './state.ts';
import type { ProcessorStatus } from './status.ts';
import type { MessageStore } from './store.ts';

/** The options of a `MessageProcessor`. */
export interface ProcessorOptions<T> extends Stated {
  /** The processor does not close it. */
  store?: MessageStore<T> | undefined;
  /** Without one, this member only controls the processor. */
  handler?: MessageHandler<T> | undefined;
}

/** The events of a `MessageProcessor`. */
export interface ProcessorEvents {
  /** On every member: a message has had all its attempts, and the processor has deactivated itself. */
  failed: [failure: Failure];
}

const READY_TIMEOUTS = 5;

/** Hands each message of a store to a handler until that succeeds, on whichever members are there. */
export class MessageProcessor<T = unknown> extends Service<ProcessorEvents> {
  readonly #definition: ProcessorDefinition<T>;
  readonly #participations = new Set<Promise<void>>();
  readonly #unwatch: () => void;

  constructor(channel: AnyChannel, name: string, { store, handler, ...settings }: ProcessorOptions<T> = {}) {
    super(channel, control.KIND, name);
    channel.requireQuorum();
    if (handler !== undefined && typeof handler !== 'function') {
      throw invalid('handler takes a function');
    }
    if ((handler || store) && typeof store?.consume !== 'function') {
      throw invalid('store takes a MessageStore, and a handler needs one');
    }
    this.#definition = { channel, name: this.name, prefix: this.prefix, stated: readStated(settings), store, handler };
    this.attach();
    this.#unwatch = channel.registry.watch<FailureRecord>(`${this.prefix}failures/`, ({ entry, previous }) => {
      if (entry?.value.state === 'failed' && previous?.value.state !== 'failed')
        this.emit('failed', failureOf(entry.value));
    });
    channel.on('lease', this.#onLease);
    if (channel.lease) this.#onLease(channel.lease);
  }

  /** The settings, the workers, the store's state, and whatever has failed or hangs. */
  async status(options: WaitOptions = {}): Promise<ProcessorStatus> {
    this.checkOpen();
    const { channel } = this;
    const left = countdown(channel.clock, options);
    // This member's own settings are written when its lease begins.
    await channel.ready({
      signal: options.signal,
      timeoutMs: options.timeoutMs ?? READY_TIMEOUTS * channel.failureTimeoutMs,
    });
    return control.processorStatus(channel, this.name, left());
  }

  /** Undoes `deactivate()`, and gives every failed message a fresh set of attempts. */
  async activate(options?: WaitOptions): Promise<void> {
    this.checkOpen();
    return control.activateProcessor(this.channel, this.name, options);
  }

  /** Resolves once every task in the cluster has ended, so a handler must not await it. */
  async deactivate(options?: WaitOptions): Promise<void> {
    this.checkOpen();
    return control.deactivateProcessor(this.channel, this.name, options);
  }

  /** `null` goes back to the number in the code. */
  async setTasks(tasks: number | null, options?: WaitOptions): Promise<void> {
    this.checkOpen();
    return control.setProcessorTasks(this.channel, this.name, tasks, options);
  }

  /** Overrides the settings that are given, also for a message in hand. `null` clears one. */
  async setRetry(settings: control.RetrySettings, options?: WaitOptions): Promise<void> {
    this.checkOpen();
    return control.setProcessorRetry(this.channel, this.name, settings, options);
  }

  /** Gives a failed message, or without `id` each of them, a fresh set of attempts. Resolves to their ids. */
  async retry(id?: string, options?: WaitOptions): Promise<string[]> {
    this.checkOpen();
    return control.retryFailed(this.channel, this.name, id, options);
  }

  /** Removes a failed message from the store, or without `id` each of them. Resolves to their ids. */
  async discard(id?: string, options?: WaitOptions): Promise<string[]> {
    this.checkOpen();
    return control.discardFailed(this.channel, this.name, id, options);
  }

  /** Moves the dead letters, or those with `id`, to the back of the queue. Resolves to how many it moved. */
  async redrive(id?: string, options?: WaitOptions): Promise<number> {
    this.checkOpen();
    return redriveDeadLetters(this.channel, this.name, id, options);
  }

  protected override async stop(): Promise<void> {
    this.channel.off('lease', this.#onLease);
    this.#unwatch();
    await Promise.all(this.#participations);
  }

  readonly #onLease = (lease: Lease): void => {
    if (this.closing.aborted) return;
    const { ended } = new Participation(this.#definition, lease, this.closing);
    this.#participations.add(ended);
    void ended.then(() => this.#participations.delete(ended));
  };
}
