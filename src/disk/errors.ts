import { join } from 'node:path';
import { CoterieError, hasCode } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';

/** `problem` continues the sentence "The data folder ...". */
export function folderError(path: string, problem: string, options?: ErrorOptions): CoterieError {
  return new CoterieError('DISK', `The data folder ${JSON.stringify(path)} ${problem}`, options);
}

export function asDiskError(path: string, cause: unknown): CoterieError {
  if (cause instanceof CoterieError && cause.code === 'DISK') return cause;
  const problem = hasCode(cause, 'ENOSPC', 'EDQUOT') ? 'is on a full disk' : 'cannot be used';
  return folderError(path, `${problem}: ${cause instanceof Error ? cause.message : cause}`, { cause });
}

/** Tells the operator of a log that was set aside in the data folder at `path`. */
export function reportSetAside(logger: Logger, path: string, name: string): void {
  const folder = join(path, name);
  const message =
    `This voter held state that the cluster does not go on from, as when most voters start with empty disks. It is kept in ${folder}. ` +
    `To go back to it, run \`coterie backup FILE --from ${folder}\`, start all voters with empty data folders, and run \`coterie restore FILE\``;
  logger.error({ folder }, message);
}
