import { CoterieError, type ErrorCode } from './errors.ts';

export function invalid(message: string): CoterieError {
  return new CoterieError('INVALID_OPTION', message);
}

export function isWhole(value: unknown, least: number, most = Infinity): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most;
}

/** A misspelt option would otherwise leave its default in force, unnoticed. */
export function refuseUnknown(
  subject: string,
  options: object,
  known: readonly string[],
  code: ErrorCode = 'INVALID_OPTION',
): void {
  // Not an array, a signal or a promise either.
  if (Object.prototype.toString.call(options) !== '[object Object]') {
    throw new CoterieError(code, `${subject} takes an object of options: ${listOf(known)}`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw new CoterieError(code, `${subject} has no option ${unknown}. It takes ${listOf(known)}`);
}

const listOf = (words: readonly string[]) => new Intl.ListFormat('en-GB').format(words);
