import { CoterieError } from '../../common/errors.ts';

/** A message in one consumer's hands: held until it is settled, given back, or its consumer ends. */
export abstract class HeldMessage {
  readonly id: string;
  readonly #consumerEnded: AbortSignal;
  readonly #takenBack = new AbortController();
  #held = true;

  constructor(id: string, consumerEnded: AbortSignal) {
    this.id = id;
    this.#consumerEnded = consumerEnded;
    consumerEnded.addEventListener('abort', this.takeBack);
  }

  get signal(): AbortSignal {
    return this.#takenBack.signal;
  }

  /** Returns whether it was still held. */
  readonly takeBack = (): boolean => {
    if (!this.#held) return false;
    const cause = this.#consumerEnded.reason;
    this.letGo();
    this.#takenBack.abort(new CoterieError('STORE', `Message ${this.id} went back to the queue`, { cause }));
    return true;
  };

  protected letGo(): void {
    this.#held = false;
    this.#consumerEnded.removeEventListener('abort', this.takeBack);
  }

  protected checkHeld(): void {
    if (!this.#held) throw this.signal.reason ?? new CoterieError('STORE', `Message ${this.id} is already settled`);
  }
}
