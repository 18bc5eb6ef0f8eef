import { randomUUID } from 'node:crypto';
import { onAbort } from '../common/abort.ts';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { type Logger, loggerFor } from '../common/logger.ts';
import { invalid, refuseUnknown } from '../common/options.ts';
import { checkWait, type WaitOptions, waitOf, within } from '../common/wait.ts';
import type {
  ConsumeOptions,
  Delivery,
  MessageStore,
  PutOptions,
  RedriveOptions,
  StoreStatus,
  StoreStatusOptions,
} from '../services/processor/store.ts';
import { checkConsume, checkPut, storeWait } from '../services/processor/store-rules.ts';
import { Broker, QUEUE_ARGUMENTS } from './broker.ts';
import { Consumer } from './consumer.ts';
import { refusal } from './errors.ts';
import { awaitFewerConsumers } from './exclusion.ts';
import type { Link } from './link.ts';
import { fingerprintOf, toCopy, toMessage } from './message.ts';
import { Monitor } from './monitor.ts';
import { Publisher } from './publisher.ts';
import { renew } from './renewal.ts';

/** The options of a `RabbitStore`. */
export interface RabbitStoreOptions {
  /** `amqp://user:password@host:5672/vhost`, or `amqps://`. `?heartbeat=` is in seconds, and 5 by default. */
  url: string;
  /** Used as it is if it exists, and declared otherwise. Dead letters go to this name plus `.dead`. */
  queue: string;
  /** The type of a queue that has to be declared. `quorum`, the default, confirms a message once it is on disk. */
  queueType?: 'quorum' | 'classic' | undefined;
  /** Is told of outages. */
  logger?: Logger | undefined;
}

/** A silent consumer keeps its message until the broker misses its heartbeats; the broker's own default is 60. */
const HEARTBEAT_SECONDS = 5;
const STATUS_TIMEOUT_MS = 5000;
const MAX_NAME_BYTES = 255;
const DEAD_SUFFIX = '.dead';
/** A message that was given back has at most one before it for each consumer that there was. */
const DISCARD_DEPTH = 1000;

/**
 * A message store in a RabbitMQ queue. It connects when first used, and again whenever a link breaks.
 *
 * - It sends unconfirmed messages again. A `put` that the broker rejects for 10 s fails with `STORE`.
 * - A message may take 16 MiB. 100,000 messages, or 256 MiB, may await confirmation.
 * - The broker takes a silent member's message back when it misses heartbeats. It takes any message back after its
 *   `consumer_timeout`, 30 minutes by default, and that attempt fails.
 * - RabbitMQ 4's default limit of 20 returns drops nothing: the store declares its queues with 2^31 - 1, and in others
 *   it publishes a message anew at its 15th return.
 * - Another program's message cannot be read if it has bad text, a repeated key, a decimal that would be rounded, an
 *   unknown extension, or a time finer than 1 ms. If it has no id, its failures are listed under a hash of its content.
 */
export class RabbitStore<T = unknown> implements MessageStore<T> {
  readonly #queue: string;
  readonly #broker: Broker;
  readonly #publisher: Publisher;
  readonly #deadLetters: Publisher;
  readonly #monitor: Monitor;
  readonly #consumers = new Set<Consumer<T>>();
  /** The calls of `discard` and `redrive` that are under way. */
  readonly #scans = new Set<AbortController>();
  #closing: Promise<unknown> | undefined;

  constructor(options: RabbitStoreOptions) {
    const url = readUrl(options?.url);
    refuseUnknown('RabbitStore', options, ['url', 'queue', 'queueType', 'logger']);
    this.#queue = readQueue(options.queue);
    const { queueType = 'quorum' } = options;
    if (!Object.hasOwn(QUEUE_ARGUMENTS, queueType)) throw invalid("RabbitStore: queueType takes 'quorum' or 'classic'");
    this.#broker = new Broker(url, queueType, loggerFor(options.logger, process.env.COTERIE_LOG_LEVEL));
    this.#publisher = new Publisher(this.#broker, this.#queue);
    this.#deadLetters = new Publisher(this.#broker, this.#queue + DEAD_SUFFIX);
    this.#monitor = new Monitor(this.#broker, this.#queue, () =>
      [...this.#consumers].flatMap(({ subscription }) => subscription ?? []),
    );
  }

  /** Resolves once the broker confirms the message, which a quorum queue does when it is on disk. Waits for 30 s by default. */
  async put(payload: T, options: PutOptions = {}): Promise<string> {
    const { signal, timeoutMs } = checkPut(payload, options);
    const { id = randomUUID() } = options;
    this.#checkOpen();
    await this.#publisher.publish(toMessage(id, payload, options), { signal, timeoutMs });
    return id;
  }

  /** One consumer, on a connection of its own. */
  async *consume(options: ConsumeOptions = {}): AsyncGenerator<Delivery<T>> {
    checkConsume(options);
    const { exclusive = false, signal } = options;
    this.#checkOpen();
    if (signal?.aborted) return;
    const consumer = new Consumer<T>(this.#broker, this.#queue, this.#publisher, this.#deadLetters);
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
    return this.#scan(this.#queue, storeWait(options), `discarding message ${id}`, async (link, signal) => {
      await awaitFewerConsumers(link, this.#queue, 1);
      for (let depth = 0; depth < DISCARD_DEPTH; depth++) {
        const message = await link.get(this.#queue);
        if (!message) break;
        if ((fingerprintOf(message) ?? message.properties.messageId) === id) {
          link.channel.ack(message);
          return true;
        }
        await renew(this.#broker, this.#publisher, link, message, signal);
      }
      return false;
    });
  }

  /** A dead letter goes only once its copy is confirmed, so a crash may leave both. Waits for 30 s by default. */
  async redrive(options: RedriveOptions = {}): Promise<number> {
    const dead = this.#queue + DEAD_SUFFIX;
    let moved = 0;
    return this.#scan(dead, storeWait(options, 'id'), `moving the messages of "${dead}"`, async (link, signal) => {
      // Those that fail again meanwhile are not counted, or this would never end.
      for (let left = (await link.channel.checkQueue(dead)).messageCount; left > 0 && !signal.aborted; left--) {
        const message = await link.get(dead);
        if (!message) break;
        const id = message.properties.messageId || randomUUID();
        if (id !== (options.id ?? id)) {
          await renew(this.#broker, this.#deadLetters, link, message, signal);
          continue;
        }
        await this.#publisher.publish(toCopy(message, id), { signal });
        link.channel.ack(message);
        moved++;
      }
      return moved;
    });
  }

  /** Asks the broker once, and takes 5 s of silence for an outage. */
  async status(options: StoreStatusOptions = {}): Promise<StoreStatus> {
    const { signal, timeoutMs = STATUS_TIMEOUT_MS } = waitOf(options, 'deadLetters');
    this.#checkOpen();
    const status = await this.#monitor.status(
      { signal, timeoutMs },
      options.deadLetters ? this.#queue + DEAD_SUFFIX : undefined,
    );
    checkWait({ signal }, "the broker's status");
    return status;
  }

  /** Gives puts that are under way two seconds to be confirmed. */
  async close(): Promise<void> {
    for (const scan of this.#scans) scan.abort();
    const parts = [...this.#consumers, this.#publisher, this.#deadLetters, this.#monitor];
    this.#closing ??= Promise.all(parts.map((part) => part.close()));
    await this.#closing;
  }

  /** As `close()`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Runs `work` on a link of its own. The messages that it passes over return to the queue when that closes. */
  async #scan<R>(
    queue: string,
    wait: WaitOptions,
    what: string,
    work: (link: Link, signal: AbortSignal) => Promise<R>,
  ) {
    this.#checkOpen();
    checkWait(wait, what);
    const stop = new AbortController();
    const run = async (): Promise<R> => {
      for (;;) {
        const link = await this.#broker.connect(queue, stop.signal);
        if (!link) throw closed();
        const ignoreStop = onAbort(stop.signal, () => void link.close());
        try {
          const result = await work(link, stop.signal);
          // An acknowledgement has no answer. This has, and comes after it.
          await link.channel.checkQueue(queue);
          return result;
        } catch (cause) {
          if (stop.signal.aborted) throw closed();
          const error = refusal(cause) ?? (link.broken.aborted ? undefined : cause);
          if (error) throw error;
        } finally {
          ignoreStop();
          await link.close();
        }
      }
    };
    this.#scans.add(stop);
    try {
      return await within(systemClock, wait, what, run());
    } finally {
      stop.abort();
      this.#scans.delete(stop);
    }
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
