import { CoterieError } from '../../../common/errors.ts';
import { invalid, isWhole, refuseUnknown } from '../../../common/options.ts';
import { encodePayload } from '../../../common/payload.ts';
import { Scope } from '../../../common/scope.ts';
import { countdown, type WaitOptions, waitOf } from '../../../common/wait.ts';
import { uniqueId } from '../../owned.ts';
import { type AnyChannel, prefixOf, Service } from '../../service.ts';
import { readVolatile } from '../../volatile.ts';
import type {
  ConsumeOptions,
  Delivery,
  MessageStore,
  PutOptions,
  RedriveOptions,
  StoreStatus,
  StoreStatusOptions,
} from '../store.ts';
import { checkConsume, checkPut, storeWait } from '../store-rules.ts';
import { Consumer } from './consumer.ts';
import { type Limits, Queue, type Stored } from './queue.ts';

/** The options of a `ClusterStore`. */
export interface ClusterStoreOptions {
  /** Accepts a cluster that keeps no state, where the messages are lost when all members stop. */
  volatile?: boolean | undefined;
  /** 10,000 by default. */
  maxMessages?: number | undefined;
  /** 16 MiB by default. */
  maxBytes?: number | undefined;
}

const KIND = 'store';
/** Leaves room in a registry value for the id, the headers and a dead letter's reason. */
const MAX_MESSAGE_BYTES = 1_000_000;

/**
 * A message store in the registry, so every member holds all of it. It stays open while the channel closes its
 * services, so that a processor can still acknowledge its last message.
 */
export class ClusterStore<T = unknown> extends Service implements MessageStore<T> {
  readonly #limits: Limits;
  readonly #queues = new Map<string, Queue>();
  readonly #consumers = new Set<Consumer<T>>();

  constructor(channel: AnyChannel, name: string, options: ClusterStoreOptions = {}) {
    super(channel, KIND, name);
    channel.requireQuorum();
    refuseUnknown('A ClusterStore', options, ['volatile', 'maxMessages', 'maxBytes']);
    const { maxMessages = 10_000, maxBytes = 16 * 2 ** 20 } = options;
    readVolatile(channel, options, `the messages of ${this.name} would be lost`);
    this.#limits = { maxMessages, maxBytes };
    for (const [option, value] of Object.entries(this.#limits)) {
      if (!isWhole(value, 1)) {
        throw invalid(`${option} takes a whole number, 1 or more`);
      }
    }
  }

  /** Resolves once the registry has the message. Waits for 30 s by default. */
  async put(payload: T, options: PutOptions = {}): Promise<string> {
    const { registry } = this.channel;
    const unique = uniqueId(this.channel);
    const { signal, timeoutMs } = checkPut(payload, options);
    // Operators type a message's id, so it must not begin with a dash, as a member's may.
    const { id = `m${unique}`, headers, contentType } = options;
    const queue = this.#queue();
    const body = Buffer.from(contentType ? (payload as Uint8Array) : encodePayload(payload));
    if (body.length > MAX_MESSAGE_BYTES) {
      throw new CoterieError('TOO_LARGE', `The message has ${body.length} bytes; the limit is ${MAX_MESSAGE_BYTES}`);
    }
    const key = `${queue.prefix}messages/${unique}`;
    const stored: Stored = { id, body, ...(headers && { headers }), ...(contentType && { contentType }) };
    await queue.withRoom(key, stored, () => registry.put(key, stored, { signal, timeoutMs }));
    const extra = queue.overflowing(key);
    if (!extra) return id;
    const withdrawal = { if: [extra, { key: extra.holdKey, version: undefined }], delete: [key] };
    if (await registry.transact(withdrawal, { timeoutMs })) throw queue.full();
    return id;
  }

  /** One consumer, which waits out any time without a primary view. */
  async *consume(options: ConsumeOptions = {}): AsyncGenerator<Delivery<T>> {
    checkConsume(options);
    const { exclusive = false, signal } = options;
    const { channel } = this;
    const queue = this.#queue();
    channel.requireQuorum();
    const stop = new Scope(this.closing, signal);
    try {
      while (!stop.signal.aborted) {
        await channel.ready({ signal: stop.signal }).catch((error) => stop.end(error));
        const { lease } = channel;
        if (!lease || stop.signal.aborted) continue;
        const consumer = new Consumer<T>(channel, lease, queue, () => this.#queue('.dead'));
        this.#consumers.add(consumer);
        try {
          yield* consumer.deliveries(exclusive, stop.signal);
        } finally {
          this.#consumers.delete(consumer);
        }
      }
    } finally {
      stop.end();
    }
  }

  /** Waits for 30 s by default. */
  async discard(id: string, options: WaitOptions = {}): Promise<boolean> {
    const { signal, timeoutMs } = storeWait(options);
    const { registry } = this.channel;
    const queue = this.#queue();
    if (typeof id !== 'string') throw new CoterieError('INVALID_ARGUMENT', "discard() takes a message's id");
    const left = countdown(this.channel.clock, { signal, timeoutMs });
    // Any read brings this member's copy up to date.
    await registry.get(queue.prefix, left());
    for (let message = queue.firstFree(id); message; message = queue.firstFree(id)) {
      const removal = { if: queue.unchanged(message), delete: [message.key, message.holdKey] };
      if (await registry.transact(removal, left())) return true;
      this.checkOpen();
    }
    return false;
  }

  /** Stops with `QUEUE_FULL` when the queue has no more room, and the rest stay dead letters. Waits for 30 s by default. */
  async redrive(options: RedriveOptions = {}): Promise<number> {
    const left = countdown(this.channel.clock, storeWait(options, 'id'));
    const { registry } = this.channel;
    const [queue, dead] = [this.#queue(), this.#queue('.dead')];
    await registry.get(dead.prefix, left());
    let moved = 0;
    for (const letter of dead.free().filter(({ id }) => id === (options.id ?? id))) {
      const entry = registry.peek<Stored>(letter.key);
      if (!entry || !dead.isFree(letter)) continue;
      const { reason, ...value } = entry.value;
      const key = `${queue.prefix}messages/${uniqueId(this.channel)}`;
      const move = { if: dead.unchanged(letter), delete: [letter.key, letter.holdKey], put: [{ key, value }] };
      if (await queue.withRoom(key, value, () => registry.transact(move, left()))) moved++;
    }
    return moved;
  }

  /** From this member's copy of the registry. It is `connected` while the member has a lease. */
  async status(options: StoreStatusOptions = {}): Promise<StoreStatus> {
    waitOf(options, 'deadLetters');
    const queue = this.#queue();
    if (!this.channel.lease) return { connection: 'disconnected', error: 'This member has no lease in a primary view' };
    const deadLetters = options.deadLetters ? this.#queue('.dead').free().length : undefined;
    return { connection: 'connected', depth: queue.free().length, deadLetters };
  }

  protected override async stop(): Promise<void> {
    await Promise.all([...this.#consumers].map((consumer) => consumer.close()));
    for (const queue of this.#queues.values()) queue.close();
  }

  #queue(suffix = ''): Queue {
    this.checkOpen();
    const name = this.name + suffix;
    const queue = this.#queues.get(name) ?? new Queue(this.channel.registry, name, prefixOf(KIND, name), this.#limits);
    this.#queues.set(name, queue);
    return queue;
  }
}
