import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../common/errors.ts';

const TRIES = 10;
const FIRST_PAUSE_MS = 4;

/**
 * Windows refuses to replace a file that a virus scanner or another reader has open, and to open or remove one that is
 * being deleted. Both pass, so there `operation` is tried again for two seconds.
 */
export async function whenNotBusy<Result>(operation: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await operation();
    } catch (error) {
      if (process.platform !== 'win32' || tries === TRIES || !hasCode(error, 'EPERM', 'EBUSY', 'EACCES')) throw error;
      await sleep(FIRST_PAUSE_MS * 2 ** (tries - 1));
    }
  }
}
