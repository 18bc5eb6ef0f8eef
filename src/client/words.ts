// The words of an action, as an operator types them after a command, or as the console's page sends them.
import { usageError } from '../common/errors.ts';

/** From the usage of each action of a command, such as `add N`, to what reads its arguments. */
export type Actions<T> = Record<string, (...values: string[]) => T>;

/** Reads the words after a name, as in `counter jobs add 5`. Undefined if there are none. */
export function readAction<T>(actions: Actions<T>, [word, ...values]: readonly string[]): T | undefined {
  if (word === undefined) return undefined;
  for (const [usage, read] of Object.entries(actions)) {
    const [action, ...wanted] = usage.split(' ');
    if (action !== word.trim().toLowerCase()) continue;
    const least = wanted.filter((value) => !value.startsWith('[')).length;
    const most = usage.endsWith('...') ? Infinity : wanted.length;
    if (values.length >= least && values.length <= most) return read(...values);
    throw usageError(`The action ${action} is written: ${usage}`);
  }
  throw usageError(`There is no action "${word}". There are: ${Object.keys(actions).join(' | ')}`);
}

/** Reads digits with an optional sign. `1,5` and `1e3` are refused, as `what` names. */
export function wholeNumber(text: string | undefined, what: string, least?: number, most?: number): number {
  const number = /^\s*[+-]?\d+\s*$/.test(text ?? '') ? Number(text) : Number.NaN;
  if (Number.isSafeInteger(number) && number >= (least ?? -Infinity) && number <= (most ?? Infinity)) return number;
  const range = least === undefined ? '' : most === undefined ? ` of at least ${least}` : ` from ${least} to ${most}`;
  throw usageError(`${what} takes a whole number${range}${text === undefined ? '' : `, not "${text}"`}`);
}
