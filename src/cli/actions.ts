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
