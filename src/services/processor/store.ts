import type { WaitOptions } from '../../common/wait.ts';

/**
 * A queue that keeps each message until it is acknowledged. Delivery is at least once.
 *
 * A store waits out its own outages. It throws only what waiting cannot cure, such as a wrong password, and
 * `CLOSED` once it is closed.
 */
export interface MessageStore<T = unknown> extends AsyncDisposable {
  /**
   * Resolves with the message's id once it is safely stored. Messages queue in the order of the calls. After a
   * time-out the message may be stored or not: put it again with the same `id`, so that handlers can tell.
   */
  put(payload: T, options?: PutOptions): Promise<string>;

  /**
   * One `for await` loop is one consumer, which holds one message at a time and gets the oldest that nobody holds.
   * A message that is not settled when the loop goes on or ends returns to its place in the queue. Once the loop
   * has ended, the consumer is gone.
   */
  consume(options?: ConsumeOptions): AsyncIterable<Delivery<T>>;

  /**
   * Removes a message that a consumer has given back, without becoming a consumer. Resolves to whether it was
   * there. Meant for a store that has no consumers: a message that one of them holds is not found.
   */
  discard(id: string, options?: WaitOptions): Promise<boolean>;

  /** Ends every consumer, and gives back what they hold. The messages stay. */
  close(): Promise<void>;
}

export interface PutOptions extends WaitOptions {
  /** From 1 to 255 bytes; random by default. A store does not look for duplicates. */
  id?: string | undefined;
}

export interface ConsumeOptions {
  /**
   * Waits until every other consumer is gone, and keeps new ones waiting. This is what keeps order across a
   * failover: a successor cannot take the second message while its predecessor still holds the first.
   */
  exclusive?: boolean | undefined;
  /** Ends the loop when it next waits for a message. The message in hand can still be settled. */
  signal?: AbortSignal | undefined;
}

/** A message in one consumer's hands. To retry it, keep it and try again; to keep it stored, leave the loop. */
export interface Delivery<T = unknown> {
  /** The same in every delivery of this message. */
  readonly id: string;
  /** Fires when the message is taken back unsettled, as when the link to a broker breaks. It will come again. */
  readonly signal: AbortSignal;
  /** A fresh copy of the payload. Throws `STORE` if it cannot be decoded; the message can still be settled. */
  read(): T;
  /** Settles the message by removing it. Rejects with `STORE` if it is already settled or was taken back. */
  acknowledge(): Promise<void>;
  /** Settles the message by moving it, id and all, to the store named like this one plus `.dead`. Rejects likewise. */
  deadLetter(reason: string): Promise<void>;
}
