import { Pacer } from '../../channel/pacer.ts';
import type { Entry, RegistryChange } from '../../channel/registry.ts';
import { onAbort } from '../../common/abort.ts';
import { ByVersion } from '../by-version.ts';
import { Observer } from '../observer.ts';
import type { AnyChannel } from '../service.ts';

/** One caller's place in a queue: an owned entry, whose value is the number of permits that the caller states. */
export type Place = Entry<number>;

/**
 * The places that hold a permit, of a queue that has the oldest first. Where callers state different numbers, as in
 * an upgrade, none ever sees more holders than it stated. A holder stays one, as no place can get ahead of it.
 */
export function holdersOf(places: Iterable<Place>): Place[] {
  const holders: Place[] = [];
  let permits = Infinity;
  for (const place of places) {
    permits = Math.min(permits, place.value);
    if (holders.length >= permits) break;
    holders.push(place);
  }
  return holders;
}

const queuesOf = new WeakMap<AnyChannel, Map<string, Queue>>();

/** This member's index of one lock's or semaphore's queue. Its waiters share it, and only those who may go are woken. */
export class Queue {
  readonly #channel: AnyChannel;
  readonly #prefix: string;
  readonly #observer: Observer;
  readonly #places = new ByVersion<Place>();
  /** This member's waiters, by the key of their place. */
  readonly #waiting = new Map<string, () => void>();
  #holders: Set<string> | undefined;
  #users = 0;

  /** Each call needs a `leave`. */
  static join(channel: AnyChannel, prefix: string): Queue {
    const open = queuesOf.get(channel) ?? new Map<string, Queue>();
    const queue = open.get(prefix) ?? new Queue(channel, prefix);
    queuesOf.set(channel, open.set(prefix, queue));
    queue.#users++;
    return queue;
  }

  private constructor(channel: AnyChannel, prefix: string) {
    this.#channel = channel;
    this.#prefix = prefix;
    for (const place of channel.registry.peekAll<number>(prefix)) this.#places.set(place.key, place);
    this.#observer = new Observer(channel, prefix, {
      onBatch: (changes) => this.#index(changes as Iterable<RegistryChange<number>>),
      onChange: () => this.#wakeHolders(),
    });
  }

  /** Whether this place is in the queue, and has no permit yet. */
  isBehind(key: string): boolean {
    return this.#places.has(key) && !this.#holding().has(key);
  }

  /** Resolves once the place has a permit and this member a lease, or the place is gone, or the signal fires. */
  async turn(key: string, signal: AbortSignal): Promise<void> {
    const channel = this.#channel;
    const unlisten = onAbort(signal, () => this.#wake(key));
    while (!signal.aborted && this.#places.has(key) && (this.isBehind(key) || !channel.lease)) {
      await new Promise<void>((resolve) => this.#waiting.set(key, resolve));
    }
    unlisten();
  }

  /** Undoes one `join`. */
  leave(): void {
    if (--this.#users > 0) return;
    this.#observer.close();
    queuesOf.get(this.#channel)?.delete(this.#prefix);
  }

  #index(changes: Iterable<RegistryChange<number>>): void {
    this.#holders = undefined;
    for (const { key, entry } of changes) {
      this.#places.set(key, entry);
      if (!entry) this.#wake(key);
    }
  }

  #holding(): Set<string> {
    this.#holders ??= new Set(holdersOf(this.#places).map(({ key }) => key));
    return this.#holders;
  }

  #wakeHolders(): void {
    if (this.#channel.lease) for (const key of this.#holding()) this.#wake(key);
  }

  #wake(key: string): void {
    const resume = this.#waiting.get(key);
    this.#waiting.delete(key);
    if (resume) Pacer.of(this.#channel).add(resume);
  }
}
