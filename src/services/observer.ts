import { Pacer } from '../channel/pacer.ts';
import type { RegistryChange } from '../channel/registry.ts';
import { onAbort } from '../common/abort.ts';
import { CoterieError } from '../common/errors.ts';
import { Conditions, type WaitOptions } from '../common/wait.ts';
import type { AnyChannel } from './service.ts';

/** What an observer calls. */
export interface Reactions {
  /** At once, for each batch that changes a key under the prefix. It should only update or drop what is cached. */
  onBatch?: ((changes: Iterable<RegistryChange>) => void) | undefined;
  /** Soon after such a batch, a view, the start or end of a lease, a drain, a block or `wake()`. Many may come as one. */
  onChange?: (() => void) | undefined;
}

const observersOf = new WeakMap<AnyChannel, Set<Observer>>();

/**
 * Follows all that one service's decisions depend on. Unlike `channel.until`, it does nothing when another service's
 * keys change, so thousands of them cost no more each than one does.
 */
export class Observer {
  readonly #channel: AnyChannel;
  readonly #onChange: (() => void) | undefined;
  readonly #conditions: Conditions;
  readonly #unwatch: () => void;
  #open = true;

  constructor(channel: AnyChannel, prefix: string, { onBatch, onChange }: Reactions = {}) {
    this.#channel = channel;
    this.#onChange = onChange;
    this.#conditions = new Conditions(channel.clock);
    this.#unwatch = channel.registry.watchBatches(prefix, (changes) => {
      onBatch?.(changes);
      this.wake();
    });
    (observersOf.get(channel) ?? followChannel(channel)).add(this);
    if (channel.state === 'closed') this.close();
  }

  /** False once it or its channel has closed. From then on, nothing is called. */
  get open(): boolean {
    return this.#open;
  }

  /** Has `onChange` called, and the conditions of `until` asked. */
  readonly wake = (): void => Pacer.of(this.#channel).add(this.#step);

  /** Resolves once `holds` does. It is asked whenever `onChange` is called. */
  until(holds: () => boolean, options: WaitOptions, what: string): Promise<void> {
    return this.#conditions.until(holds, options, what);
  }

  /** Resolves after `timeoutMs`. Unlike a plain timer, it ends with the channel. */
  pause(timeoutMs: number): Promise<void> {
    return this.until(() => false, { timeoutMs }, 'a pause').catch(() => {});
  }

  /** Stops following, and rejects what still waits. */
  close(error = CLOSED): void {
    this.#open = false;
    this.#unwatch();
    this.#conditions.close(error);
    observersOf.get(this.#channel)?.delete(this);
  }

  readonly #step = (): void => {
    if (!this.#open) return;
    this.#onChange?.();
    this.#conditions.check();
  };
}

/** A channel's observers share one listener for each event, as removing one of many listeners walks them all. */
function followChannel(channel: AnyChannel): Set<Observer> {
  const observers = new Set<Observer>();
  const wakeAll = () => {
    for (const observer of observers) observer.wake();
  };
  const onLease = () => {
    if (channel.lease) onAbort(channel.lease.signal, wakeAll);
    wakeAll();
  };
  channel.on('view', wakeAll).on('drain', wakeAll).on('blocked', wakeAll).on('lease', onLease);
  channel.on('close', (error) => {
    for (const observer of observers) observer.close(error);
  });
  onLease();
  observersOf.set(channel, observers);
  return observers;
}

/** Shared, since making an error costs more than closing does. */
const CLOSED = new CoterieError('CLOSED', 'The channel was closed');
