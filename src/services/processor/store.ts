import type { WaitOptions } from '../../common/wait.ts';

/**
 * A queue that keeps each message until it is acknowledged. Delivery is at least once.
 *
 * A store waits out its own outages. It throws only what waiting cannot cure, such as a wrong password, and
 * `CLOSED` once it is closed. The built-in stores have every optional member.
 */
export interface MessageStore<T = unknown> extends AsyncDisposable {
  /**
   * Resolves with the message's id once it is stored. Messages queue in the order of the calls. After a time-out the
   * message may be stored or not: put it again with the same `id`, so that handlers can tell.
   */
  put(payload: T, options?: PutOptions): Promise<string>;

  /**
   * One `for await` loop is one consumer, which holds one message at a time and gets the oldest that nobody holds.
   * A message that is not settled when the loop goes on or ends returns to its place in the queue. Once the loop
   * has ended, the consumer is gone.
   */
  consume(options?: ConsumeOptions): AsyncIterable<Delivery<T>>;

  /**
   * Removes the message with this id or fingerprint, without becoming a consumer. Resolves to whether it was there.
   * Meant for a store that has no consumers: a message that one of them holds is not found.
   */
  discard(id: string, options?: WaitOptions): Promise<boolean>;

  /** Moves the dead letters that are there now to the back of the queue, in order. Resolves to how many it moved. */
  redrive?(options?: RedriveOptions): Promise<number>;

  /** Reports an outage, and does not wait it out. A processor asks once a second. */
  status?(options?: StoreStatusOptions): Promise<StoreStatus>;

  /** Ends every consumer, and gives back what they hold. The messages stay. */
  close(): Promise<void>;
}

/** The options of `put`. */
export interface PutOptions extends WaitOptions {
  /** From 1 to 255 bytes; random by default. A store does not look for duplicates. */
  id?: string | undefined;
  /** Up to 16 KiB in all. */
  headers?: Readonly<Record<string, string | number | boolean>> | undefined;
  /** Stores the payload, which must be bytes, as it is. It is then read as another program's message would be. */
  contentType?: string | undefined;
}

/** The options of `consume`. */
export interface ConsumeOptions {
  /**
   * Waits until every other consumer is gone, and keeps new ones waiting. This is what keeps order across a
   * failover: a successor cannot take the second message while its predecessor still holds the first.
   */
  exclusive?: boolean | undefined;
  /** Ends the loop when it next waits for a message. The message in hand can still be settled. */
  signal?: AbortSignal | undefined;
}

/** The options of `redrive`. */
export interface RedriveOptions extends WaitOptions {
  /** Moves only the dead letters with this id. */
  id?: string | undefined;
}

/** The options of `status`. */
export interface StoreStatusOptions extends WaitOptions {
  /** Counts the dead letters too. */
  deadLetters?: boolean | undefined;
}

/** How one process's store is doing. */
export interface StoreStatus {
  /** `blocked`: the broker takes no messages. `waiting`: a consumer is kept out by another, which has the queue. */
  readonly connection: 'connected' | 'disconnected' | 'blocked' | 'waiting';
  /** Why it is not `connected`. */
  readonly error?: string | undefined;
  /** How many messages wait, without those that consumers hold. */
  readonly depth?: number | undefined;
  /** How many dead letters wait, if that was asked. */
  readonly deadLetters?: number | undefined;
}

/** A message in one consumer's hands. To retry it, keep it and try again; to keep it stored, leave the loop. */
export interface Delivery<T = unknown> {
  /** The same in every delivery of this message, unless it has a `fingerprint`. */
  readonly id: string;
  /**
   * Only on another program's message that has no id. `id` is then new in each delivery, and failed attempts are
   * counted under this, which equal messages share.
   */
  readonly fingerprint?: string | undefined;
  /** The sender's headers. A dead letter has its reason in `x-coterie-reason`. */
  readonly headers?: Readonly<Record<string, unknown>> | undefined;
  /** The media type of the stored bytes. */
  readonly contentType?: string | undefined;
  /** At least how often it was handed out before. With it, a processor can count attempts that end their process. */
  readonly redeliveries?: number | undefined;
  /** Fires when the message is taken back unsettled, as when the link to a broker breaks. It will come again. */
  readonly signal: AbortSignal;
  /** True once it was taken back for being held too long. A processor counts that as a failed attempt. */
  readonly overdue?: boolean | undefined;
  /** A fresh copy of the payload. Throws `STORE` if it cannot be decoded exactly; the message can still be settled. */
  read(): T;
  /** Settles the message by removing it. Rejects with `STORE` if it is already settled or was taken back. */
  acknowledge(): Promise<void>;
  /** Settles the message by moving it, id and all, to the store named like this one plus `.dead`. Rejects likewise. */
  deadLetter(reason: string): Promise<void>;
}
