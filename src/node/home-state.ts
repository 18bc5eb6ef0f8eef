import { createHash } from 'node:crypto';
import { existsSync, realpathSync, renameSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { CoterieError } from '../common/errors.ts';
import { FolderArbiter } from '../disk/folder-arbiter.ts';
import { FolderStorage } from '../disk/folder-storage.ts';
import { bootId, LocalMembers } from './local-members.ts';

/** Where the members of a cluster on one host keep its state. The hash keeps apart names that read alike. */
export function stateFolder(home: string, cluster: string): string {
  const readable = cluster.replace(/[^\w-]+/g, '_').slice(0, 40);
  return join(home, 'state', `${readable}-${createHash('sha256').update(cluster).digest('hex').slice(0, 8)}`);
}

/** The arbiter and the storage of a cluster on one host. */
export function openHomeState(home: string, cluster: string, onUnusable: (error: CoterieError) => void) {
  const folder = stateFolder(home, cluster);
  const id = `COTERIE_HOME ${realpathSync(home)}`;
  return {
    arbiter: new FolderArbiter(join(folder, 'lease'), id, { name: hostname(), boot: bootId() }),
    storage: new FolderStorage(join(folder, 'log'), onUnusable),
  };
}

/** Deletes a stopped cluster's state, and resolves to whether it had any. The lease stays, as it keeps tokens rising. */
export async function clearHomeState(home: string, cluster: string): Promise<boolean> {
  const locals = await LocalMembers.open(home, cluster);
  const running = await locals.callRoll().finally(() => locals.close());
  if (running.length > 0) {
    throw new CoterieError('NOT_APPLIED', `Nothing was cleared, as members still run: ${running.join(', ')}`);
  }
  const [log, cleared] = ['log', 'cleared'].map((name) => join(stateFolder(home, cluster), name)) as [string, string];
  const found = existsSync(log);
  rmSync(cleared, { recursive: true, force: true });
  // In one step, since half a log would be a damaged one.
  if (found) renameSync(log, cleared);
  rmSync(cleared, { recursive: true, force: true });
  return found;
}
