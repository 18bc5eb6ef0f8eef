import { randomUUID } from 'node:crypto';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { defaultLogger, type Logger } from '../common/logger.ts';
import { invalid, refuseUnknown } from '../common/options.ts';
import { checkWait, type WaitOptions, within } from '../common/wait.ts';
import type { ConsumeOptions, Delivery, MessageStore, PutOptions } from '../services/processor/store.ts';
import { checkConsume, checkId, storeWait } from '../services/processor/store-rules.ts';
import { Broker, type Link } from './broker.ts';
import { Consumer } from './consumer.ts';
import { idOf, toMessage } from './message.ts';
import { Publisher } from './publisher.ts';

export interface RabbitStoreOptions {
  /** `amqp://user:password@host:5672/vhost`, or `amqps://`. `?heartbeat=` is in seconds, and 5 by default. */
  url: string;
  /** A durable classic queue, declared if absent. Dead letters go to this name plus `.dead`. */
  queue: string;
  logger?: Logger | undefined;
}

/** A silent consumer keeps its message until the broker misses its heartbeats; the broker's own default is 60. */
const HEARTBEAT_SECONDS = 5;
const MAX_NAME_BYTES = 255;
const DEAD_SUFFIX = '.dead';
/** A message that was given back has at most one before it for each consumer that there was. */
const DISCARD_DEPTH = 1000;

/** A message store in a RabbitMQ queue. It connects when first used, and again whenever a link breaks. */
export class RabbitStore<T = unknown> implements MessageStore<T> {
  readonly #queue: string;
  readonly #broker: Broker;
  readonly #publisher: Publisher;
  readonly #deadLetters: Publisher;
  readonly #consumers = new Set<Consumer<T>>();
  readonly #discards = new Set<AbortController>();
  #closing: Promise<unknown> | undefined;

  constructor(options: RabbitStoreOptions) {
    const url = readUrl(options?.url);
    refuseUnknown('RabbitStore', options, ['url', 'queue', 'logger']);
    this.#queue = readQueue(options.queue);
    this.#broker = new Broker(url, this.#queue, options.logger ?? defaultLogger(process.env.COTERIE_LOG_LEVEL));
    this.#publisher = new Publisher(this.#broker, this.#queue);
    this.#deadLetters = new Publisher(this.#broker, this.#queue + DEAD_SUFFIX);
  }

  /** Resolves once the broker has the message on disk. Waits for 30 s by default. */
  async put(payload: T, options: PutOptions = {}): Promise<string> {
    const { signal, timeoutMs } = storeWait(options, 'id');
    const { id = randomUUID() } = options;
    this.#checkOpen();
    checkId(id);
    await this.#publisher.publish(toMessage(id, payload), { signal, timeoutMs });
    return id;
  }

  async *consume(options: ConsumeOptions = {}): AsyncGenerator<Delivery<T>> {
    checkConsume(options);
    const { exclusive = false, signal } = options;
    this.#checkOpen();
    if (signal?.aborted) return;
    const consumer = new Consumer<T>(this.#broker, this.#queue, this.#deadLetters);
    const stop = () => consumer.stop();
    signal?.addEventListener('abort', stop);
    this.#consumers.add(consumer);
    try {
      yield* consumer.deliveries(exclusive);
    } finally {
      signal?.removeEventListener('abort', stop);
      await consumer.close();
      this.#consumers.delete(consumer);
    }
  }

  /** Looks among the first 1,000 messages. Waits for 30 s by default. */
  async discard(id: string, options: WaitOptions = {}): Promise<boolean> {
    const { signal, timeoutMs } = storeWait(options);
    const what = `discarding message ${id}`;
    this.#checkOpen();
    checkWait({ signal, timeoutMs }, what);
    const stop = new AbortController();
    this.#discards.add(stop);
    try {
      return await within(systemClock, { signal, timeoutMs }, what, this.#discard(id, stop.signal));
    } finally {
      stop.abort();
      this.#discards.delete(stop);
    }
  }

  /** Gives puts that are under way two seconds to be confirmed. */
  async close(): Promise<void> {
    for (const discard of this.#discards) discard.abort();
    const parts = [...this.#consumers, this.#publisher, this.#deadLetters];
    this.#closing ??= Promise.all(parts.map((part) => part.close()));
    await this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #discard(id: string, signal: AbortSignal): Promise<boolean> {
    let found = false;
    // The messages that are passed over return to their places when the link closes.
    const search = async ({ channel }: Link) => {
      for (let depth = 0; depth < DISCARD_DEPTH; depth++) {
        const message = await channel.get(this.#queue);
        if (!message) return;
        if (idOf(message) !== id) continue;
        channel.ack(message);
        found = true;
        // An acknowledgement has no answer. This has, and comes after it.
        return void (await channel.checkQueue(this.#queue));
      }
    };
    const link = await this.#broker.connect(this.#queue, signal, search);
    if (!link) throw closed();
    await link.close();
    return found;
  }

  #checkOpen(): void {
    if (this.#closing) throw closed();
  }
}

function closed(): CoterieError {
  return new CoterieError('CLOSED', 'The store is closed');
}

function readUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url?.hostname || !/^amqps?:$/.test(url.protocol)) {
    throw invalid('RabbitStore: url takes the form amqp://user:password@host/vhost');
  }
  if (!url.searchParams.has('heartbeat')) url.searchParams.set('heartbeat', String(HEARTBEAT_SECONDS));
  return url.href;
}

function readQueue(text: unknown): string {
  const queue = typeof text === 'string' ? text.trim() : '';
  const maxBytes = MAX_NAME_BYTES - DEAD_SUFFIX.length;
  // The broker drops line ends from a name that it declares, but not from one that it routes to.
  if (!/^\P{Cc}+$/u.test(queue) || Buffer.byteLength(queue) > maxBytes) {
    throw invalid(`RabbitStore: queue takes a printable name of 1 to ${maxBytes} bytes`);
  }
  return queue;
}
