import { CoterieError, hasCode } from '../common/errors.ts';

/** `problem` continues the sentence "The data folder ...". */
export function folderError(path: string, problem: string, options?: ErrorOptions): CoterieError {
  return new CoterieError('DISK', `The data folder ${JSON.stringify(path)} ${problem}`, options);
}

export function asDiskError(path: string, cause: unknown): CoterieError {
  if (cause instanceof CoterieError && cause.code === 'DISK') return cause;
  const problem = hasCode(cause, 'ENOSPC', 'EDQUOT') ? 'is on a full disk' : 'cannot be used';
  return folderError(path, `${problem}: ${cause instanceof Error ? cause.message : cause}`, { cause });
}
