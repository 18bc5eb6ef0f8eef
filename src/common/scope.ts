import { setMaxListeners } from 'node:events';
import { CoterieError } from './errors.ts';

/**
 * A signal that fires when any of its parents does, or when it is ended. Unlike `AbortSignal.any`, it lets go of
 * its parents then, so a long-lived one gathers nothing.
 */
export class Scope {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #parents: readonly AbortSignal[];
  readonly #follow = (event: Event) => this.end((event.target as AbortSignal).reason);

  constructor(...parents: (AbortSignal | undefined)[]) {
    this.#parents = parents.filter((parent) => parent !== undefined);
    setMaxListeners(0, this.signal);
    for (const parent of this.#parents) parent.addEventListener('abort', this.#follow);
    const fired = this.#parents.find((parent) => parent.aborted);
    if (fired) this.end(fired.reason);
  }

  end(reason: unknown = ENDED): void {
    for (const parent of this.#parents) parent.removeEventListener('abort', this.#follow);
    this.#controller.abort(reason);
  }
}

/** Shared, since making an error costs more than all the rest. */
const ENDED = new CoterieError('ABORTED', 'The work has ended');
