import { CoterieError } from './errors.ts';

/** A misspelt option would otherwise leave its default in force, unnoticed. */
export function refuseUnknown(subject: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  const list = new Intl.ListFormat('en-GB').format(known);
  throw new CoterieError('INVALID_OPTION', `${subject} has no option ${unknown}. It takes ${list}`);
}
