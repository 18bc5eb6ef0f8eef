import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { NOT_KEPT } from '../../client/override.ts';
import { CoterieError, usageError } from '../../common/errors.ts';
import type { BackupHead } from '../../disk/backup-file.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { askingCommand, clusterOf, type Flags } from '../flags.ts';
import { show, warn } from '../output.ts';
import { stoppedHome, withMember } from '../reach.ts';

/** Adds `coterie backup` and `coterie restore`. */
export function addBackup(program: Command): void {
  askingCommand(program, 'backup <file>', {
    summary: "Copy the cluster's state to a file",
    details: "It is the state at one instant, with a domain's content. The cluster runs on meanwhile.",
    examples: ['coterie backup orders.backup --cluster orders', 'coterie backup orders.backup --from /var/lib/orders'],
  })
    .option('--from <folder>', "read a voter's data folder, or one that was set aside, and no cluster")
    .option('--force', 'replace the file if it exists')
    .action(backUp);

  askingCommand(program, 'restore <file>', {
    summary: 'Put a backup into a cluster that has no state',
    details: 'On one host or with a database, no member need run. If it is interrupted, run it again.',
    examples: ['coterie restore orders.backup --cluster orders'],
  }).action(async (file: string, flags: Flags) => {
    const { loadBackup, restore } = await import('../../client/restore.ts');
    const backup = await loadBackup(file);
    const { kind, path } = await withMember(flags, async (ask) => {
      await restore(ask, backup);
      return ask<ResultOf<'state'>>('state');
    });
    if (kind === 'none') warn(NOT_KEPT);
    const into = kind === 'home' ? path : clusterOf(flags);
    show(flags, { file, ...backup.head }, (head) => [`Restored ${summaryOf(head)} into ${into}`]);
  });
}

async function backUp(file: string, flags: Flags & { from?: string; force?: boolean }): Promise<void> {
  const [{ backupOfCluster, backupOfFolder }, { writeBackup }] = await Promise.all([
    import('../../client/backup.ts'),
    import('../../disk/backup-file.ts'),
  ]);
  if (existsSync(file) && !statSync(file).isFile()) throw usageError(`${file} is not a file`);
  // A good backup must not be lost to one of a cluster that has just lost its state.
  if (existsSync(file) && !flags.force) throw usageError(`${file} exists. Name another file, or give --force`);
  const home = flags.from === undefined ? await stoppedHome(flags) : undefined;
  if (home && !existsSync(home)) {
    const message = `No member of ${clusterOf(flags)} runs on this host, and it has no state in ${home}`;
    throw new CoterieError('NO_ANSWER', `${message}. For members on other hosts, give --bind`);
  }
  const head =
    flags.from === undefined
      ? await withMember(flags, (ask) => writeBackup(file, backupOfCluster(ask)))
      : await writeBackup(file, backupOfFolder(resolve(flags.from)));
  show(flags, { file, ...head }, () => [`Wrote ${summaryOf(head)} to ${file}`]);
}

function summaryOf({ cluster, takenAtMs, entries, content }: BackupHead): string {
  const pieces = content.length > 0 ? `, content: ${content.length}` : '';
  return `the state of ${cluster} at ${new Date(takenAtMs).toISOString()} (entries: ${entries}${pieces})`;
}
