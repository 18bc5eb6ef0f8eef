import { decodePayload } from '../../../common/payload.ts';
import { HeldMessage } from '../held.ts';
import type { Delivery } from '../store.ts';
import { shortReason } from '../store-rules.ts';
import type { Stored } from './queue.ts';

/** Removes the message, and stores the dead letter if there is one. Resolves to whether it was still held. */
type Remove = (letter: Stored | undefined) => Promise<boolean>;

export class ClusterDelivery<T> extends HeldMessage implements Delivery<T> {
  readonly #stored: Stored;
  readonly #remove: Remove;

  constructor(stored: Stored, consumerEnded: AbortSignal, remove: Remove) {
    super(stored.id, consumerEnded);
    this.#stored = stored;
    this.#remove = remove;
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

  async #settle(letter: Stored | undefined): Promise<void> {
    this.checkHeld();
    if (await this.#remove(letter)) return this.letGo();
    this.takeBack();
    this.checkHeld();
  }
}
