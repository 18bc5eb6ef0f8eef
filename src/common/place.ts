import { inspect } from 'node:util';

/** One step into a value: a key, an index, or words such as "key 2 of the Map". */
export type Step = string | number | { readonly words: string };

const MAX_STEPS = 20;
const MAX_KEY_LENGTH = 100;

/** A place in a payload as a programmer would write it, such as `payload.lines[2].price`. */
export function placeOf(steps: readonly Step[]): string {
  const shown = steps.slice(0, MAX_STEPS).map((step) => {
    if (typeof step === 'object') return `[${step.words}]`;
    const isWord = typeof step === 'string' && step.length <= MAX_KEY_LENGTH && /^[A-Za-z_$][\w$]*$/.test(step);
    return isWord ? `.${step}` : `[${inspect(step, { maxStringLength: MAX_KEY_LENGTH, breakLength: Infinity })}]`;
  });
  return `payload${shown.join('')}${steps.length > MAX_STEPS ? '…' : ''}`;
}

/** A part of a value that cannot be carried exactly. It gathers its place as it is thrown outward. */
export class Inexact extends Error {
  readonly #steps: Step[];

  /** `fault` goes on from the name of the place, as in "is a function". */
  constructor(fault: string, ...steps: Step[]) {
    super(fault);
    this.#steps = steps;
  }

  /** Returns `error`, for throwing again. If it is an `Inexact`, its place now begins with `step`. */
  static under(step: Step, error: unknown): unknown {
    if (error instanceof Inexact) error.#steps.unshift(step);
    return error;
  }

  override toString(): string {
    return `${placeOf(this.#steps)} ${this.message}`;
  }
}
