import { CoterieError } from '../../../common/errors.ts';
import { decodePayload } from '../../../common/payload.ts';
import type { Delivery } from '../store.ts';
import { shortReason } from '../store-rules.ts';
import type { Stored } from './queue.ts';

/** Removes the message, and stores the dead letter if there is one. Resolves to whether it was still held. */
type Remove = (letter: Stored | undefined) => Promise<boolean>;

export class ClusterDelivery<T> implements Delivery<T> {
  readonly id: string;
  readonly #stored: Stored;
  readonly #consumerEnded: AbortSignal;
  readonly #remove: Remove;
  readonly #takenBack = new AbortController();
  #held = true;

  constructor(stored: Stored, consumerEnded: AbortSignal, remove: Remove) {
    this.id = stored.id;
    this.#stored = stored;
    this.#consumerEnded = consumerEnded;
    this.#remove = remove;
    consumerEnded.addEventListener('abort', this.takeBack);
  }

  get signal(): AbortSignal {
    return this.#takenBack.signal;
  }

  read(): T {
    return decodePayload(this.#stored.body);
  }

  acknowledge(): Promise<void> {
    return this.#settle(undefined);
  }

  deadLetter(reason: string): Promise<void> {
    return this.#settle({ ...this.#stored, reason: shortReason(reason) });
  }

  /** Returns whether it was still held. */
  readonly takeBack = (): boolean => {
    if (!this.#held) return false;
    this.#letGo();
    this.#takenBack.abort(new CoterieError('STORE', `Message ${this.id} went back to the queue`));
    return true;
  };

  async #settle(letter: Stored | undefined): Promise<void> {
    if (this.#held && (await this.#remove(letter))) return this.#letGo();
    this.takeBack();
    throw this.signal.reason ?? new CoterieError('STORE', `Message ${this.id} is already settled`);
  }

  #letGo(): void {
    this.#held = false;
    this.#consumerEnded.removeEventListener('abort', this.takeBack);
  }
}
