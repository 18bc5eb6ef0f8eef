import { CoterieError } from '../common/errors.ts';
import type { WaitOptions } from '../common/wait.ts';
import { waitOf } from '../common/wait.ts';
import { escapeName, unescapeName } from './names.ts';
import { type AnyChannel, Service } from './service.ts';

export interface MapChange<V> {
  readonly key: string;
  /** Undefined if the key was deleted. */
  readonly value: V | undefined;
  readonly previous: V | undefined;
}

/** A map from strings that the whole cluster shares. A read sees every write that was acknowledged before it. */
export class ReplicatedMap<V = unknown> extends Service<{ change: [change: MapChange<V>] }> {
  #unwatch: (() => void) | undefined;

  constructor(channel: AnyChannel, name: string) {
    super(channel, 'map', name);
    channel.requireQuorum();
  }

  async get(key: string, options?: WaitOptions): Promise<V | undefined> {
    return this.channel.registry.get<V>(this.#keyOf(key), options);
  }

  async has(key: string, options?: WaitOptions): Promise<boolean> {
    return (await this.channel.registry.getEntry(this.#keyOf(key), options)) !== undefined;
  }

  async set(key: string, value: V, options?: WaitOptions): Promise<void> {
    if (value === undefined) {
      throw new CoterieError('INVALID_ARGUMENT', 'A value may not be undefined. Use null, or delete()');
    }
    await this.channel.registry.put(this.#keyOf(key), value, waitOf(options));
  }

  /** Resolves to whether the key was there. */
  async delete(key: string, options?: WaitOptions): Promise<boolean> {
    return this.channel.registry.delete(this.#keyOf(key), options);
  }

  /** All pairs at one instant, in the order of their keys. */
  async entries(options?: WaitOptions): Promise<[string, V][]> {
    this.checkOpen();
    const entries = await this.channel.registry.list<V>(this.prefix, options);
    return entries
      .map(({ key, value }): [string, V] => [this.#nameOf(key), value])
      .sort(([a], [b]) => (a < b ? -1 : 1));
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

  /** Slashes are escaped, so that the registry indexes the whole map as one folder. */
  #keyOf(key: string): string {
    this.checkOpen();
    if (typeof key !== 'string') throw new CoterieError('INVALID_ARGUMENT', 'The keys of a ReplicatedMap are strings');
    return this.prefix + escapeName(key);
  }

  #nameOf(key: string): string {
    return unescapeName(key.slice(this.prefix.length));
  }
}
