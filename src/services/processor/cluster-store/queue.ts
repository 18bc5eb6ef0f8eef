// A ClusterStore is these entries under its prefix.
//
//   messages/UNIQUE    a Stored. Their versions give their order
//   consumers/UNIQUE   owned: whether it is exclusive. Their versions give their order too
//   holds/UNIQUE       the key of the consumer that has the message. It counts only while that entry exists, so one
//                      delete ends a consumer and gives back its message. It is not owned, so that after a crash it
//                      still shows that the message was handed out

import type { Entry, Registry } from '../../../channel/registry.ts';
import { CoterieError } from '../../../common/errors.ts';
import { ByVersion } from '../../by-version.ts';
import type { PutOptions } from '../store.ts';
import { headerBytes } from '../store-rules.ts';

export interface Stored {
  readonly id: string;
  readonly body: Uint8Array;
  readonly headers?: PutOptions['headers'];
  /** If it has one, `body` is the sender's own bytes. */
  readonly contentType?: string | undefined;
  /** Why it is a dead letter. */
  readonly reason?: string;
}

export interface Queued {
  readonly key: string;
  readonly holdKey: string;
  readonly version: number;
  readonly id: string;
  readonly bytes: number;
}

export interface Limits {
  readonly maxMessages: number;
  readonly maxBytes: number;
}

const sizeOf = ({ id, body, headers, reason = '' }: Stored) =>
  id.length + body.length + headerBytes(headers) + reason.length;

/** This member's index of one store's messages, so that finding the next does not walk them all. */
export class Queue {
  readonly prefix: string;
  readonly close: () => void;
  readonly #registry: Registry;
  readonly #name: string;
  readonly #limits: Limits;
  /** The size of each message that is stored, or that this member is writing. */
  readonly #sizes = new Map<string, number>();
  /** The messages that a consumer here is asking for, which the others here would only lose to it. */
  readonly #asked = new Set<string>();
  readonly #messages = new ByVersion<Queued>();
  #bytes = 0;

  constructor(registry: Registry, name: string, prefix: string, limits: Limits) {
    this.prefix = prefix;
    this.#registry = registry;
    this.#name = name;
    this.#limits = limits;
    for (const entry of registry.peekAll<Stored>(`${prefix}messages/`)) this.#index(entry.key, entry);
    this.close = registry.watch<Stored>(`${prefix}messages/`, ({ key, entry }) => this.#index(key, entry));
  }

  /** The oldest that nobody holds. */
  firstFree(id?: string): Queued | undefined {
    for (const message of this.#messages) {
      if (id === undefined ? this.#asked.has(message.key) : message.id !== id) continue;
      if (this.isFree(message)) return message;
    }
    return undefined;
  }

  /** All that nobody holds, oldest first. */
  free(): Queued[] {
    return [...this.#messages].filter((message) => this.isFree(message));
  }

  /** Keeps this member's other consumers off a message while `write` asks for it. */
  async asking<R>({ key }: Queued, write: () => Promise<R>): Promise<R> {
    this.#asked.add(key);
    try {
      return await write();
    } finally {
      this.#asked.delete(key);
    }
  }

  /** The conditions under which a free message is still free. */
  unchanged(message: Queued) {
    return [message, { key: message.holdKey, version: this.#registry.peek(message.holdKey)?.version }];
  }

  /** Keeps room for a message while `write` stores it, or throws if there is none. */
  async withRoom<R>(key: string, message: Stored, write: () => Promise<R>): Promise<R> {
    const bytes = sizeOf(message);
    if (this.#exceeds(this.#sizes.size + 1, this.#bytes + bytes)) throw this.full();
    this.#account(key, bytes);
    try {
      return await write();
    } finally {
      if (!this.#messages.has(key)) this.#account(key, undefined);
    }
  }

  /** The message, if other members' puts took the room first. */
  overflowing(key: string): Queued | undefined {
    if (!this.#exceeds(this.#sizes.size, this.#bytes)) return undefined;
    let [count, bytes] = [0, 0];
    for (const message of this.#messages) {
      count++;
      bytes += message.bytes;
      if (message.key === key) return this.#exceeds(count, bytes) ? message : undefined;
    }
    return undefined;
  }

  full(): CoterieError {
    const { maxMessages, maxBytes } = this.#limits;
    const limit = `${maxMessages} messages or ${maxBytes} bytes`;
    return new CoterieError('QUEUE_FULL', `The store ${this.#name} holds at most ${limit}. Nothing was stored`);
  }

  /** Whether no consumer holds it. */
  isFree({ holdKey }: Queued): boolean {
    const hold = this.#registry.peek<string>(holdKey);
    return !hold || !this.#registry.peek(hold.value);
  }

  #exceeds(count: number, bytes: number): boolean {
    return count > this.#limits.maxMessages || bytes > this.#limits.maxBytes;
  }

  #index(key: string, entry: Entry<Stored> | undefined): void {
    this.#account(key, entry && sizeOf(entry.value));
    if (!entry) return this.#messages.set(key, undefined);
    const { version, value } = entry;
    const holdKey = `${this.prefix}holds${key.slice(key.lastIndexOf('/'))}`;
    this.#messages.set(key, { key, holdKey, version, id: value.id, bytes: sizeOf(value) });
  }

  #account(key: string, bytes: number | undefined): void {
    this.#bytes += (bytes ?? 0) - (this.#sizes.get(key) ?? 0);
    if (bytes === undefined) this.#sizes.delete(key);
    else this.#sizes.set(key, bytes);
  }
}
