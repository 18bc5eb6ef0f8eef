// `coterie backup` and `coterie restore`, against simulated members. Only the files are real.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { type Ask, backupOfCluster } from '../../src/client/backup.ts';
import { loadBackup, restore } from '../../src/client/restore.ts';
import { writeBackup } from '../../src/disk/backup-file.ts';
import { filesOf } from '../../src/disk/service-files.ts';
import { Counter } from '../../src/index.ts';
import { answer } from '../../src/operator/serve.ts';
import { temporaryFolder } from '../support/processes.ts';

export const newFile = () => join(temporaryFolder(), 'backup');

export const invoice = (channel) => new Counter(channel, 'invoice', { volatile: !channel.durable });

/** Asks the first of these channels, or the one at the address. */
export function askOf(...channels): Ask {
  return (request, input, address) => {
    const channel = channels.find(({ self }) => self.address === address) ?? channels[0];
    const call = { signal: new AbortController().signal, push() {} };
    return channel.awaited((async () => answer(channel, { request, input }, call))());
  };
}

export async function backUp(...channels) {
  const file = newFile();
  await writeBackup(file, backupOfCluster(askOf(...channels)));
  return file;
}

export async function restoreInto(channels, file: string) {
  const backup = await loadBackup(file);
  // Virtual time would race past the reads of a real file.
  const parts = await Readable.from(backup.parts()).toArray();
  await restore(askOf(...channels), { ...backup, parts: () => parts });
}

/** Copies a simulated data folder to a real one. */
export function realFolderOf(channel) {
  const [files, folder] = [filesOf(channel, 'data'), temporaryFolder()];
  for (const name of files.names) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), files.read(name));
  }
  return folder;
}

/** Replaces the journal in a simulated folder whose member does not run. */
export function putJournal(files, bytes: Uint8Array) {
  const { after } = files;
  const done = () => {};
  files.after = (_, callback) => callback();
  files.create('journal', done);
  files.write('journal', 0, bytes, done);
  files.sync('journal', done);
  files.syncFolder('.', done);
  files.after = after;
}
