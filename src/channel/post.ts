import { Buffer } from 'node:buffer';
import { TOPIC } from '../../protocols/events.ts';
import type { Logger } from '../common/logger.ts';
import { copyOf, decodePayload, encodePayload } from '../common/payload.ts';
import type { Messages } from './boundary.ts';
import type { Sender, SendOptions } from './sender.ts';
import { type Message, Topics } from './topics.ts';
import type { Member } from './view.ts';
import type { Views } from './views.ts';

export interface PostOffice {
  readonly logger: Logger;
  readonly views: Views;
  readonly sender: Sender;
  /** Throws if nothing can be sent now. */
  check(): void;
  awaited(sent: Promise<void>): Promise<void>;
  deliver(message: Message<never>): void;
}

/** Turns payloads into the stack's messages, and those back into the application's and the services'. */
export class Post {
  readonly topics: Topics;
  readonly #office: PostOffice;

  constructor(office: PostOffice) {
    this.#office = office;
    this.topics = new Topics((kind, payload, options) => this.#send(kind, payload, options), office.logger);
  }

  send(payload: unknown, options: SendOptions | undefined): Promise<void> {
    // Bytes are their own encoding, and msgpack would triple what a small message costs.
    return this.#send(payload instanceof Buffer ? TOPIC.bytes : TOPIC.application, payload, options);
  }

  /** The event loop may turn at each `yield`. */
  *receive({ from: id, topic, bodies, multicast }: Messages): Generator<void> {
    const from = this.#office.views.members.get(id);
    if (!from || topic > TOPIC.service) return;
    for (let index = 0; index < bodies.length; index++) {
      if (index > 0) yield;
      this.#deliver(from, topic, bodies[index] as Uint8Array, multicast);
    }
  }

  #deliver(from: Member, topic: number, body: Uint8Array, multicast: boolean): void {
    const office = this.#office;
    let payload: never;
    try {
      payload = topic === TOPIC.bytes ? (copyOf(body) as never) : decodePayload(body);
    } catch (err) {
      return office.logger.error({ err, from: from.name }, 'A message could not be decoded');
    }
    if (topic === TOPIC.service) this.topics.deliver({ from, payload, multicast });
    else office.deliver({ from, payload, multicast });
  }

  #send(kind: number, payload: unknown, options: SendOptions | undefined): Promise<void> {
    const office = this.#office;
    try {
      office.check();
      const body = kind === TOPIC.bytes ? copyOf(payload as Buffer) : encodePayload(payload);
      return office.awaited(office.sender.send(kind, body, options));
    } catch (error) {
      return Promise.reject(error);
    }
  }
}
