import { Topic as Kind } from '../../protocols/events.ts';
import { guarded } from '../emitter.ts';
import type { Logger } from '../logger.ts';
import type { SendOptions } from './sender.ts';
import type { Member } from './view.ts';

export interface Message<T = unknown> {
  readonly from: Member;
  readonly payload: T;
  /** Whether it was sent to all. */
  readonly multicast: boolean;
}

/** A service's own messages. They share the channel's order and guarantees, but raise no `message` event. */
export interface Topic<T> {
  send(payload: T, options?: SendOptions): Promise<void>;
  /** Returns a function that stops listening. */
  listen(listener: (message: Message<T>) => unknown): () => void;
}

export type Send = (kind: number, payload: unknown, options: SendOptions | undefined) => Promise<void>;

export class Topics {
  readonly #send: Send;
  readonly #logger: Logger;
  readonly #listeners = new Map<string, Set<(message: Message<never>) => unknown>>();

  constructor(send: Send, logger: Logger) {
    this.#send = send;
    this.#logger = logger;
  }

  open<T>(name: string): Topic<T> {
    return {
      send: (payload, options) => this.#send(Kind.service, [name, payload], options),
      listen: (listener) => {
        const listeners = this.#listeners.get(name) ?? new Set();
        this.#listeners.set(name, listeners.add(listener));
        return () => {
          if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(name);
        };
      },
    };
  }

  deliver({ from, payload: [name, payload], multicast }: Message<[string, never]>): void {
    for (const listener of this.#listeners.get(name) ?? []) {
      guarded(this.#logger, 'A topic listener', () => listener({ from, payload, multicast }));
    }
  }
}
