import type { Message } from 'amqplib';
import type { Delivery } from '../services/processor/store.ts';
import type { Broker, Link } from './broker.ts';
import { RabbitDelivery } from './delivery.ts';
import type { Publisher } from './publisher.ts';

/** One consumer at the broker, on one link after another. The broker sends it one message at a time. */
export class Consumer<T> {
  readonly #broker: Broker;
  readonly #queue: string;
  readonly #deadLetters: Publisher;
  readonly #stop = new AbortController();
  #link: Link | undefined;
  #arrived: Message | undefined;
  #wake = () => {};

  constructor(broker: Broker, queue: string, deadLetters: Publisher) {
    this.#broker = broker;
    this.#queue = queue;
    this.#deadLetters = deadLetters;
  }

  async *deliveries(exclusive: boolean): AsyncGenerator<Delivery<T>> {
    const stopped = this.#stop.signal;
    while (!stopped.aborted) {
      const link = this.#link;
      const message = this.#arrived;
      if (!link || link.broken.aborted) {
        this.#link = await this.#broker.connect(this.#queue, stopped, (fresh) => this.#subscribe(fresh, exclusive));
      } else if (message) {
        this.#arrived = undefined;
        const delivery = new RabbitDelivery<T>(link, message, this.#deadLetters);
        yield delivery;
        delivery.giveBack();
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
    await this.#link?.close();
  }

  async #subscribe(link: Link, exclusive: boolean): Promise<void> {
    this.#arrived = undefined;
    link.broken.addEventListener('abort', () => this.#wake());
    const onMessage = (message: Message | null) => {
      if (link.broken.aborted) return;
      if (!message) return link.cut(new Error('The broker cancelled the consumer'));
      this.#arrived = message;
      this.#wake();
    };
    await link.channel.prefetch(1);
    await link.channel.consume(this.#queue, onMessage, { exclusive });
  }
}
