import { randomUUID } from 'node:crypto';
import type { Message } from 'amqplib';
import { decoding } from '../services/processor/content/content.ts';
import { HeldMessage } from '../services/processor/held.ts';
import type { Delivery } from '../services/processor/store.ts';
import { ConsumerCancelled, codeOf, REPLY } from './errors.ts';
import type { Link } from './link.ts';
import { fingerprintOf, headersOf, payloadOf, redeliveriesOf, toCopy } from './message.ts';
import type { Publisher } from './publisher.ts';

/** A message of a `RabbitStore` in one consumer's hands. */
export class RabbitDelivery<T> extends HeldMessage implements Delivery<T> {
  readonly fingerprint: string | undefined;
  readonly headers: Readonly<Record<string, unknown>>;
  readonly contentType: string | undefined;
  readonly redeliveries: number;
  readonly #link: Link;
  readonly #message: Message;
  readonly #deadLetters: Publisher;

  constructor(link: Link, message: Message, deadLetters: Publisher) {
    super(message.properties.messageId || randomUUID(), link.broken);
    this.fingerprint = fingerprintOf(message);
    this.headers = headersOf(message);
    this.contentType = message.properties.contentType;
    this.redeliveries = redeliveriesOf(message);
    this.#link = link;
    this.#message = message;
    this.#deadLetters = deadLetters;
  }

  /** At its `consumer_timeout`, RabbitMQ closes the channel, or from 4.3 cancels the consumer. */
  get overdue(): boolean {
    const cause = this.signal.reason?.cause;
    return codeOf(cause) === REPLY.preconditionFailed || cause instanceof ConsumerCancelled;
  }

  read(): T {
    return decoding(this.id, () => payloadOf(this.#message));
  }

  async acknowledge(): Promise<void> {
    this.checkHeld();
    try {
      this.#link.channel.ack(this.#message);
    } catch (cause) {
      this.#link.cut(cause);
      throw this.signal.reason;
    }
    this.letGo();
  }

  async deadLetter(reason: string): Promise<void> {
    this.checkHeld();
    try {
      await this.#deadLetters.publish(toCopy(this.#message, this.id, String(reason)), { signal: this.signal });
    } catch (error) {
      throw this.signal.reason ?? error;
    }
    await this.acknowledge();
  }
}
