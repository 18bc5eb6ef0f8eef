// Reads the state in a folder with no member running on it. Nothing in the folder is changed.
import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Journal } from '../../protocols/host.ts';
import { Replica } from '../../protocols/registry/replica.ts';
import { type Entry, Store } from '../../protocols/registry/store.ts';
import { usageError } from '../common/errors.ts';
import { FolderStorage } from './folder-storage.ts';
import { decodeLog } from './format.ts';
import { LOG } from './log.ts';

/** The registry as a folder has it. */
export interface StoredState {
  /** A home folder does not record it. */
  readonly cluster: string | undefined;
  readonly entries: readonly Entry[];
  /** No token above this had been given out. */
  readonly token: number;
  /** When it was last written, in milliseconds since 1970. */
  readonly writtenAtMs: number;
}

/** `path` is a voter's data folder, one that was set aside in it, or a cluster's folder in `COTERIE_HOME`. */
export async function readStoredState(path: string): Promise<StoredState> {
  if (existsSync(join(path, LOG))) return readJournal(path);
  if (existsSync(join(path, 'log'))) return readHomeLog(join(path, 'log'));
  throw usageError(`${path} is neither a data folder nor a cluster's folder in COTERIE_HOME`);
}

async function readJournal(path: string): Promise<StoredState> {
  const { records, layout } = decodeLog(await readFile(join(path, LOG)), path);
  // A replica only replays its journal, until it is given something new.
  const replica = new Replica('', { replay: (): Iterable<Uint8Array> => records } as Journal);
  // A disk learns of a commit only with the next write, so its last batches may have been acknowledged.
  replica.commit(replica.end);
  const { mtimeMs } = await stat(join(path, LOG));
  return {
    cluster: layout.header.cluster,
    entries: replica.store.list(''),
    token: replica.token,
    writtenAtMs: mtimeMs,
  };
}

async function readHomeLog(path: string): Promise<StoredState> {
  const storage = new FolderStorage(path, () => {});
  const store = new Store();
  for (const part of await promisify(storage.load)()) store.load(part);
  const head = await storage.peek();
  const { mtimeMs } = await stat(path);
  return { cluster: undefined, entries: store.list(''), token: head?.ceiling ?? 0, writtenAtMs: mtimeMs };
}
