import type { Message } from 'amqplib';
import type { Delivery } from '../services/processor/store.ts';
import type { Broker } from './broker.ts';
import { RabbitDelivery } from './delivery.ts';
import { ConsumerCancelled, isInExclusiveUse, QueueInUse } from './errors.ts';
import { awaitFewerConsumers, enterQueue } from './exclusion.ts';
import type { Link } from './link.ts';
import type { Publisher } from './publisher.ts';
import { renew } from './renewal.ts';

/** One consumer at the broker, on one link after another. The broker sends it one message at a time. */
export class Consumer<T> {
  readonly #broker: Broker;
  readonly #queue: string;
  readonly #publisher: Publisher;
  readonly #deadLetters: Publisher;
  readonly #stop = new AbortController();
  #link: Link | undefined;
  #subscribed: Link | undefined;
  #arrived: Message | undefined;
  #flagRefused = false;
  #wake = () => {};

  constructor(broker: Broker, queue: string, publisher: Publisher, deadLetters: Publisher) {
    this.#broker = broker;
    this.#queue = queue;
    this.#publisher = publisher;
    this.#deadLetters = deadLetters;
  }

  /** The link on which the queue should count this consumer, if there is one. */
  get subscription(): Link | undefined {
    return this.#subscribed?.broken.aborted ? undefined : this.#subscribed;
  }

  /** Ends only when it is stopped, or the broker refuses it. */
  async *deliveries(exclusive: boolean): AsyncGenerator<Delivery<T>> {
    const stopped = this.#stop.signal;
    while (!stopped.aborted) {
      const link = this.#link;
      const message = this.#arrived;
      if (!link || link.broken.aborted) {
        this.#link = await this.#broker.connect(this.#queue, stopped, (fresh) => this.#subscribe(fresh, exclusive));
      } else if (message) {
        this.#arrived = undefined;
        const renewed = await renew(this.#broker, this.#publisher, link, message, stopped);
        if (renewed || stopped.aborted || link.broken.aborted) continue;
        const delivery = new RabbitDelivery<T>(link, message, this.#deadLetters);
        yield delivery;
        // A quorum queue of RabbitMQ 3 may put a rejected message at the back, but never that of a closed channel.
        if (delivery.takeBack()) await this.#leave(link);
      } else {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    }
  }

  /** Takes no further message. */
  stop(): void {
    this.#stop.abort();
    this.#wake();
  }

  /**
   * Closing the channel removes the consumer and returns its message in one step. Cancelling first would let a
   * successor take the second message before the first is back.
   */
  async close(): Promise<void> {
    this.stop();
    if (this.#link) await this.#leave(this.#link);
  }

  /** Resolves once the queue has the message back, or after a short while. */
  #leave(link: Link): Promise<void> {
    this.#subscribed = undefined;
    return link.close(async (closeChannel) => {
      const { consumerCount } = await link.channel.checkQueue(this.#queue);
      await closeChannel();
      await awaitFewerConsumers(link, this.#queue, consumerCount);
    });
  }

  async #subscribe(link: Link, exclusive: boolean): Promise<void> {
    this.#arrived = undefined;
    link.broken.addEventListener('abort', () => this.#wake());
    const onMessage = (message: Message | null) => {
      if (link.broken.aborted) return;
      if (!message) return link.cut(new ConsumerCancelled());
      link.headers.restore(message);
      this.#arrived = message;
      this.#wake();
    };
    await enterQueue(link, this.#queue, exclusive);
    await link.channel.prefetch(1);
    try {
      // On a classic queue, the flag keeps out other programs too.
      await link.channel.consume(this.#queue, onMessage, { exclusive: exclusive && !this.#flagRefused });
      this.#subscribed = link;
    } catch (cause) {
      if (!isInExclusiveUse(cause)) throw cause;
      // A queue that was declared with a single active consumer refuses the flag even when it has no consumer.
      this.#flagRefused = true;
      throw new QueueInUse(this.#queue);
    }
  }
}
