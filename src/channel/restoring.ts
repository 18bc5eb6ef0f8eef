// A restore takes many writes. From its first to its last an entry marks it as unfinished, and members hold back all
// other operations. So nothing acts on half a state, even if the restore is interrupted and every member restarts.
import type { Operation } from '../../protocols/registry/messages.ts';

/** Present while a restore is unfinished. Each of its writes has this key as its first condition. */
export const RESTORE_KEY = 'restore/unfinished';

/** Why operations wait. */
export const RESTORING =
  'A restore is under way, and all else waits for it. If it was interrupted, run `coterie restore` again.';

/** Whether the operation may go on during a restore. */
export function isRestoreStep(operation: Operation): boolean {
  return operation[0] === 'advance' || (operation[0] === 'write' && operation[1][0]?.[0] === RESTORE_KEY);
}
