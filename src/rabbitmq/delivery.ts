import type { Message } from 'amqplib';
import { HeldMessage } from '../services/processor/held.ts';
import type { Delivery } from '../services/processor/store.ts';
import type { Link } from './broker.ts';
import { idOf, payloadOf, toDeadLetter } from './message.ts';
import type { Publisher } from './publisher.ts';

export class RabbitDelivery<T> extends HeldMessage implements Delivery<T> {
  readonly #link: Link;
  readonly #message: Message;
  readonly #deadLetters: Publisher;

  constructor(link: Link, message: Message, deadLetters: Publisher) {
    super(idOf(message), link.broken);
    this.#link = link;
    this.#message = message;
    this.#deadLetters = deadLetters;
  }

  read(): T {
    return payloadOf(this.#message);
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
      await this.#deadLetters.publish(toDeadLetter(this.#message, reason), { signal: this.signal });
    } catch (error) {
      throw this.signal.reason ?? error;
    }
    await this.acknowledge();
  }

  giveBack(): void {
    if (!this.takeBack()) return;
    try {
      this.#link.channel.nack(this.#message);
    } catch (cause) {
      this.#link.cut(cause);
    }
  }
}
