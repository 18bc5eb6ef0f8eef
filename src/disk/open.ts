import { randomInt } from 'node:crypto';
import { chmod, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Journal } from '../../protocols/host.ts';
import { type CoterieError, hasCode } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import { asDiskError, folderError, reportSetAside } from './errors.ts';
import { run } from './files.ts';
import { DiskJournal } from './journal.ts';
import { lockFolder } from './lock.ts';
import { type Folder, LOG, type OpenLog, type Owner, openLog } from './log.ts';
import { makeFolder, RealFiles } from './real-files.ts';

const SIZES = { sectorBytes: 4096, chunkBytes: 256 * 1024, slackBytes: 16 * 1024 * 1024 };
const STICKY = 0o1000;

export interface JournalOptions extends Owner {
  dataDir: string;
  logger: Logger;
  /** Called once, when a write or sync fails. The folder stays locked until `close`. */
  onFailure(error: CoterieError): void;
}

export interface OpenJournal extends Journal {
  /** Finishes the writes made so far, and unlocks the folder. */
  close(): Promise<void>;
}

export async function openJournal(options: JournalOptions): Promise<OpenJournal> {
  const path = resolve(options.dataDir);
  try {
    await makePrivate(path);
    return await lockAndOpen(path, options);
  } catch (error) {
    throw asDiskError(path, error);
  }
}

async function makePrivate(path: string): Promise<void> {
  await makeFolder(path);
  const { mode } = await stat(path);
  if ((mode & 0o077) === 0) return;
  const refusal = (reason: string, options?: ErrorOptions) =>
    folderError(path, `${reason}, and cannot be made private. Name a new folder inside it`, options);
  // Root could close /tmp to everybody else.
  if (mode & STICKY) throw refusal('is shared by all users');
  await chmod(path, 0o700).catch((cause) => {
    throw hasCode(cause, 'EPERM') ? refusal('belongs to another user', { cause }) : cause;
  });
}

async function lockAndOpen(path: string, options: JournalOptions): Promise<OpenJournal> {
  const unlock = await lockFolder(path);
  const files = new RealFiles(path);
  const release = () => files.close().finally(unlock);
  const onSetAside = (name: string) => reportSetAside(options.logger, path, name);
  const folder: Folder = { path, files, onSetAside, random: () => randomInt(2 ** 32) / 2 ** 32, ...SIZES };
  try {
    return closable(new DiskJournal(folder, await readLog(folder, options), options.onFailure), release);
  } catch (error) {
    await release();
    throw error;
  }
}

async function readLog(folder: Folder, owner: Owner): Promise<OpenLog> {
  const found = await readFile(join(folder.path, LOG)).catch((error) => {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  });
  return new Promise((finish, fail) => run(openLog(folder, found, owner), { stopped: () => false, fail }, finish));
}

function closable(journal: DiskJournal, release: () => Promise<void>): OpenJournal {
  let closed: Promise<void> | undefined;
  const close = () => (closed ??= new Promise<void>((finished) => journal.finish(finished)).then(release));
  return Object.assign(journal, { close });
}
