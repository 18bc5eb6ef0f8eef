import { setMaxListeners } from 'node:events';
import { onAbort } from './abort.ts';
import { CoterieError } from './errors.ts';

/**
 * A signal that fires when any of its parents does, or when it is ended. Unlike `AbortSignal.any`, it lets go of
 * its parents then, so a long-lived one gathers nothing.
 */
export class Scope {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #unfollow: (() => void)[];

  constructor(...parents: (AbortSignal | undefined)[]) {
    setMaxListeners(0, this.signal);
    this.#unfollow = parents.flatMap((parent) => (parent ? onAbort(parent, () => this.end(parent.reason)) : []));
    const fired = parents.find((parent) => parent?.aborted);
    if (fired) this.end(fired.reason);
  }

  end(reason: unknown = ENDED): void {
    for (const unfollow of this.#unfollow) unfollow();
    this.#controller.abort(reason);
  }
}

/** Shared, since making an error costs more than all the rest. */
const ENDED = new CoterieError('ABORTED', 'The work has ended');
