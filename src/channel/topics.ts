import { TOPIC } from '../../protocols/events.ts';
import { guarded } from '../common/emitter.ts';
import type { Logger } from '../common/logger.ts';
import type { SendOptions } from './sender.ts';
import type { Member } from './view.ts';

/** A message as its recipient gets it. */
export interface Message<T = unknown> {
  /** The member that sent it. */
  readonly from: Member;
  /** What was sent. */
  readonly payload: T;
  /** Whether it was sent to all. */
  readonly multicast: boolean;
}

/** A service's own messages. They share the channel's order and guarantees, but raise no `message` event. */
export interface Topic<T> {
  /** With a `receipt`, a member at which nothing listens to this topic sends that number back. */
  send(payload: T, options?: SendOptions, receipt?: number): Promise<void>;
  /** Returns a function that stops listening. */
  listen(listener: (message: Message<T>) => unknown): () => void;
  /** Listens for receipts that come back. Returns a function that stops listening. */
  onUnheard(listener: (message: Message<number>) => unknown): () => void;
}

export type Send = (kind: number, payload: unknown, options: SendOptions | undefined) => Promise<void>;

type Listener = (message: Message<never>) => unknown;

export class Topics {
  readonly #send: Send;
  readonly #logger: Logger;
  readonly #listeners = new Map<string, Set<Listener>>();

  constructor(send: Send, logger: Logger) {
    this.#send = send;
    this.#logger = logger;
  }

  open<T>(name: string): Topic<T> {
    return {
      send: (payload, options, receipt) =>
        this.#send(TOPIC.service, receipt === undefined ? [name, payload] : [name, payload, receipt], options),
      listen: (listener) => this.#listen(name, listener),
      onUnheard: (listener) => this.#listen(receiptsOf(name), listener),
    };
  }

  deliver({ from, payload: [name, payload, receipt], multicast }: Message<[string, never, number?]>): void {
    const listeners = this.#listeners.get(name);
    for (const listener of listeners ?? []) {
      guarded(this.#logger, 'A topic listener', () => listener({ from, payload, multicast }));
    }
    if (listeners || receipt === undefined) return;
    // It fails if either member is leaving, which the other learns from the view.
    this.#send(TOPIC.service, [receiptsOf(name), receipt], { to: from }).catch(() => {});
  }

  #listen(name: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(name);
    };
  }
}

function receiptsOf(name: string): string {
  return `\0${name}`;
}
