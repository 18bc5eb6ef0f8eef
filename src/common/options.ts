import { CoterieError } from './errors.ts';

export function invalid(message: string): CoterieError {
  return new CoterieError('INVALID_OPTION', message);
}

export function isWhole(value: unknown, least: number, most = Infinity): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most;
}

/** A misspelt option would otherwise leave its default in force, unnoticed. */
export function refuseUnknown(subject: string, options: object, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw invalid(`${subject} takes an object of options`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw invalid(`${subject} has no option ${unknown}. It takes ${new Intl.ListFormat('en-GB').format(known)}`);
}
