import type { Lease } from '../../../channel/lease.ts';
import type { Transaction } from '../../../channel/registry.ts';
import { hasCode } from '../../../common/errors.ts';
import { Scope } from '../../../common/scope.ts';
import { putOwned, releaseOwned, uniqueId } from '../../owned.ts';
import type { AnyChannel } from '../../service.ts';
import type { Delivery } from '../store.ts';
import { ClusterDelivery } from './delivery.ts';
import type { Queue, Queued, Stored } from './queue.ts';

/** The holder of a message that was given back. */
const NOBODY = '';

/** One consumer's entry in the registry. It lasts while the lease does, and while it knows what it holds. */
export class Consumer<T> {
  readonly #channel: AnyChannel;
  readonly #queue: Queue;
  readonly #deadLetters: () => Queue;
  readonly #lease: Lease;
  readonly #key: string;
  readonly #life: Scope;
  #released: Promise<void> | undefined;

  constructor(channel: AnyChannel, lease: Lease, queue: Queue, deadLetters: () => Queue) {
    this.#channel = channel;
    this.#lease = lease;
    this.#queue = queue;
    this.#deadLetters = deadLetters;
    this.#key = `${queue.prefix}consumers/${uniqueId(channel)}`;
    this.#life = new Scope(lease.signal);
    this.#life.signal.addEventListener('abort', () => {
      this.#released = releaseOwned(channel, this.#key, lease);
    });
  }

  async *deliveries(exclusive: boolean, stop: AbortSignal): AsyncGenerator<Delivery<T>> {
    const channel = this.#channel;
    const { registry } = channel;
    const queue = this.#queue;
    const waiting = new Scope(this.#life.signal, stop);
    const { signal } = waiting;
    try {
      const version = await putOwned(channel, this.#key, exclusive, signal);
      const ahead = registry
        .peekAll<boolean>(`${queue.prefix}consumers/`)
        .filter((other) => other.version < version && (exclusive || other.value));
      await channel.until(() => ahead.every(({ key }) => !registry.peek(key)), { signal }, 'a turn');
      while (!signal.aborted) {
        const message = queue.firstFree();
        if (message) yield* this.#offer(message, version, signal);
        else await channel.until(() => queue.firstFree() !== undefined, { signal }, 'a message');
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      await this.close();
    }
  }

  async close(): Promise<void> {
    this.#life.end();
    await this.#released;
  }

  async *#offer(message: Queued, ownVersion: number, signal: AbortSignal): AsyncGenerator<Delivery<T>> {
    const redelivered = this.#channel.registry.peek(message.holdKey) !== undefined;
    const version = await this.#queue.asking(message, () =>
      this.#write({
        if: [...this.#queue.unchanged(message), { key: this.#key, version: ownVersion }],
        put: [{ key: message.holdKey, value: this.#key }],
      }),
    );
    const stored = this.#channel.registry.peek<Stored>(message.key)?.value;
    if (!version || !stored || signal.aborted) return;
    const hold = { key: message.holdKey, version };
    const delivery = new ClusterDelivery<T>(stored, redelivered, this.#life.signal, async (letter) => {
      const removal = { if: [hold], delete: [message.key, hold.key] };
      return Boolean(await (letter ? this.#moveToDeadLetters(letter, removal) : this.#write(removal)));
    });
    yield delivery;
    if (delivery.takeBack()) await this.#write({ if: [hold], put: [{ key: hold.key, value: NOBODY }] });
  }

  #moveToDeadLetters(letter: Stored, removal: Transaction): Promise<number | undefined> {
    const deadLetters = this.#deadLetters();
    const key = `${deadLetters.prefix}messages/${uniqueId(this.#channel)}`;
    return deadLetters.withRoom(key, letter, () => this.#write({ ...removal, put: [{ key, value: letter }] }));
  }

  /** A consumer that cannot tell what became of a write ends, and a new one takes its place. */
  async #write(transaction: Transaction): Promise<number | undefined> {
    try {
      return await this.#channel.registry.transact(transaction, { signal: this.#lease.signal, timeoutMs: Infinity });
    } catch (error) {
      if (this.#lease.valid && !hasCode(error, 'OUTCOME_UNKNOWN')) throw error;
      return void this.#life.end();
    }
  }
}
