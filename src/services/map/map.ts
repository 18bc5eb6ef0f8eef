import type { CallOptions } from '../../channel/registry.ts';
import { CoterieError } from '../../common/errors.ts';
import { refuseUnknown } from '../../common/options.ts';
import { countdown, type WaitOptions, waitOf } from '../../common/wait.ts';
import { escapeName, unescapeName } from '../names.ts';
import { type AnyChannel, Service } from '../service.ts';
import { callOptions, readVolatile, type VolatileOptions } from '../volatile.ts';
import { deleting, Expiry, putting } from './expiry.ts';
import { visitAll } from './listing.ts';

/** The options of a write to a map. */
export interface MapWriteOptions extends WaitOptions {
  /** The entry is deleted this long after the write. Time in which no member runs does not count. */
  ttlMs?: number | undefined;
}

/** What the `change` event tells. */
export interface MapChange<V> {
  /** The key that changed. */
  readonly key: string;
  /** Undefined if the key was deleted, or has expired. */
  readonly value: V | undefined;
  /** The value before the change. Undefined if there was none. */
  readonly previous: V | undefined;
}

/** A map from strings that the whole cluster shares. A read sees every write that was acknowledged before it. */
export class ReplicatedMap<V = unknown> extends Service<{ change: [change: MapChange<V>] }> {
  readonly #expiry: Expiry;
  readonly #volatile: boolean;
  /** The last update in line for each key. This map's updates take turns, or each would undo the work of the rest. */
  readonly #updates = new Map<string, Promise<unknown>>();
  #unwatch: (() => void) | undefined;

  constructor(channel: AnyChannel, name: string, options: VolatileOptions = {}) {
    super(channel, 'map', name);
    channel.requireQuorum();
    refuseUnknown('A ReplicatedMap', options, ['volatile']);
    this.#volatile = readVolatile(channel, options, `the map ${this.name} would be emptied`);
    this.#expiry = Expiry.of(channel);
  }

  /** The value, or undefined if there is none. */
  async get(key: string, options?: WaitOptions): Promise<V | undefined> {
    return this.channel.registry.get<V>(this.#settled(key), this.#call(options));
  }

  /** Whether there is a value. */
  async has(key: string, options?: WaitOptions): Promise<boolean> {
    return (await this.channel.registry.getEntry(this.#settled(key), this.#call(options))) !== undefined;
  }

  /** Replaces the value and its `ttlMs`: without one, the entry stays. */
  async set(key: string, value: V, options?: MapWriteOptions): Promise<void> {
    const wait = this.#call(waitOf(options, 'ttlMs'));
    if (value === undefined) {
      throw new CoterieError('INVALID_ARGUMENT', 'A value may not be undefined. Use null, or delete()');
    }
    await this.channel.registry.transact(putting(this.#keyOf(key), value, ttlOf(options) ?? Infinity), wait);
  }

  /**
   * Replaces the value with what `change` makes of it, atomically, and resolves to that. Undefined stands for no entry,
   * both ways. `change` runs again if another write came between. Without `ttlMs`, the entry expires when it would have.
   */
  async update<R extends V | undefined>(
    key: string,
    change: (value: V | undefined) => R | Promise<R>,
    options?: MapWriteOptions,
  ): Promise<R> {
    const { channel } = this;
    const left = countdown(channel.clock, waitOf(options, 'ttlMs'));
    const ttlMs = ttlOf(options);
    if (typeof change !== 'function') throw new CoterieError('INVALID_ARGUMENT', 'update() takes a key and a function');
    // Once this is answered the local copy is current, and it is again after each write that fails.
    await channel.registry.getEntry(this.#settled(key), this.#call(left()));
    const stored = this.#keyOf(key);
    const before = this.#updates.get(stored);
    const updated = (async () => {
      if (before) await channel.within(left(), `the updates of ${key} before this one`, before).catch(notApplied);
      for (;;) {
        const entry = channel.registry.peek<V>(this.#settled(key));
        const value = await change(entry?.value);
        const writes = rewriting(stored, value, ttlMs ?? (entry ? undefined : Infinity));
        const unchanged = { key: stored, version: entry?.version };
        if (await channel.registry.transact({ if: [unchanged], ...writes }, this.#call(left()))) return value;
      }
    })();
    const turn = Promise.allSettled([before, updated]).then(() => {
      if (this.#updates.get(stored) === turn) this.#updates.delete(stored);
    });
    this.#updates.set(stored, turn);
    return updated;
  }

  /** Resolves to whether the key was there. */
  async delete(key: string, options?: WaitOptions): Promise<boolean> {
    const stored = this.#settled(key);
    const found = await this.channel.registry.delete(stored, this.#call(options));
    this.#expiry.forget(stored);
    return found;
  }

  /** All pairs at one instant between the call and its answer, in the order of their keys. */
  async entries(options?: WaitOptions): Promise<[string, V][]> {
    this.checkOpen();
    const { channel } = this;
    const left = countdown(channel.clock, options);
    // Only if there is something to delete first, so that the read otherwise keeps its place among this member's calls.
    if (this.#expiry.anyDue) await this.#expiry.settleAll(() => this.#call(left()));
    const pairs: [string, V][] = [];
    let escaped = false;
    await visitAll<V>(channel, this.prefix, this.#call(left()), (key, value) => {
      escaped ||= key.includes('%', this.prefix.length);
      pairs.push([this.#nameOf(key), value]);
    });
    // The registry has sorted them, and only escapes can have changed their order.
    return escaped ? pairs.sort((a, b) => (a[0] < b[0] ? -1 : 1)) : pairs;
  }

  /** A map that nobody listens to holds nothing, so one made for a single call needs no closing. */
  protected override onListen(): void {
    if (this.closing.aborted) return;
    this.#unwatch ??= this.channel.registry.watch<V>(this.prefix, ({ key, entry, previous }) =>
      this.emit('change', { key: this.#nameOf(key), value: entry?.value, previous: previous?.value }),
    );
  }

  protected override stop(): void {
    this.#unwatch?.();
  }

  #call(options: WaitOptions | undefined): CallOptions | undefined {
    return callOptions(this.#volatile, options);
  }

  #keyOf(key: string): string {
    this.checkOpen();
    if (typeof key !== 'string') throw new CoterieError('INVALID_ARGUMENT', 'The keys of a ReplicatedMap are strings');
    return this.prefix + escapeName(key);
  }

  /** As `#keyOf`, for a call that must not find an entry whose time is up. */
  #settled(key: string): string {
    const stored = this.#keyOf(key);
    this.#expiry.settle(stored);
    return stored;
  }

  #nameOf(key: string): string {
    return unescapeName(key.slice(this.prefix.length));
  }
}

function ttlOf({ ttlMs }: MapWriteOptions = {}): number | undefined {
  if (ttlMs === undefined || (typeof ttlMs === 'number' && ttlMs > 0)) return ttlMs;
  throw new CoterieError('INVALID_ARGUMENT', 'ttlMs takes a number of milliseconds above 0');
}

/** The writes of an update. With no `ttlMs`, the entry's lifetime is left as it is. */
function rewriting(key: string, value: unknown, ttlMs: number | undefined) {
  if (value === undefined) return deleting(key);
  return ttlMs === undefined ? { put: [{ key, value }] } : putting(key, value, ttlMs);
}

function notApplied(cause: Error): never {
  throw new CoterieError('NOT_APPLIED', `The operation was not applied. ${cause.message}`, { cause });
}
