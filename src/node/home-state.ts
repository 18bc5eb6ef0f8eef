import { createHash } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { CoterieError } from '../common/errors.ts';
import { FolderArbiter } from '../disk/folder-arbiter.ts';
import { FolderStorage } from '../disk/folder-storage.ts';
import { bootId } from './local-members.ts';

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
