import { decodePayload } from '../../../common/payload.ts';
import { decoding, MESSAGEPACK, readContent } from '../content/content.ts';
import { HeldMessage } from '../held.ts';
import type { Delivery } from '../store.ts';
import { REASON_HEADER, shortReason } from '../store-rules.ts';
import type { Stored } from './queue.ts';

/** Removes the message, and stores the dead letter if there is one. Resolves to whether it was still held. */
type Remove = (letter: Stored | undefined) => Promise<boolean>;

/** A message of a `ClusterStore` in one consumer's hands. */
export class ClusterDelivery<T> extends HeldMessage implements Delivery<T> {
  readonly headers: Readonly<Record<string, unknown>>;
  readonly contentType: string;
  readonly redeliveries: number;
  readonly #stored: Stored;
  readonly #remove: Remove;

  constructor(stored: Stored, redelivered: boolean, consumerEnded: AbortSignal, remove: Remove) {
    super(stored.id, consumerEnded);
    this.headers = { ...stored.headers, ...(stored.reason !== undefined && { [REASON_HEADER]: stored.reason }) };
    this.contentType = stored.contentType ?? MESSAGEPACK;
    this.redeliveries = Number(redelivered);
    this.#stored = stored;
    this.#remove = remove;
  }

  read(): T {
    const { id, body, contentType } = this.#stored;
    return decoding(id, () => (contentType ? readContent(Buffer.from(body), contentType) : decodePayload(body)));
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
