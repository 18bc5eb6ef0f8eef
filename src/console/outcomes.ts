import { setTimeout as delay } from 'node:timers/promises';
import { NoAnswer } from '../client/ask.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import type { Done } from './actions.ts';

/** `refused`: nothing was changed. `unknown`: the change may have been made, or may yet be. */
export type Outcome =
  | ({ readonly state: 'done' } & Done)
  | { readonly state: 'refused' | 'unknown'; readonly message: string }
  | { readonly state: 'pending' };

/** A browser has six connections for all its tabs, so no request may hold one for long. */
const HOLD_MS = 500;
const MAX_REMEMBERED = 10_000;

/** Does each action once, however often its request comes: a page asks again until it has the outcome, and so may a browser. */
export class Outcomes {
  readonly #byId = new Map<string, Promise<Outcome>>();

  /** Starts the work, unless this id has been seen. */
  of(id: string, work: () => Promise<Done>): Promise<Outcome> {
    const outcome = this.#byId.get(id) ?? work().then((done): Outcome => ({ state: 'done', ...done }), failure);
    this.#byId.set(id, outcome);
    for (const oldest of this.#byId.keys()) {
      if (this.#byId.size <= MAX_REMEMBERED) break;
      this.#byId.delete(oldest);
    }
    return Promise.race([outcome, delay<Outcome>(HOLD_MS, { state: 'pending' }, { ref: false })]);
  }
}

function failure(error: Error): Outcome {
  const unknown =
    error instanceof NoAnswer
      ? error.mayHaveActed
      : !(error instanceof CoterieError) || hasCode(error, 'OUTCOME_UNKNOWN', 'TIMEOUT', 'CLOSED', 'INTERNAL');
  return { state: unknown ? 'unknown' : 'refused', message: error.message };
}
