import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { readAction } from '../../client/words.ts';
import { CoterieError, usageError } from '../../common/errors.ts';
import { inHome } from '../../node/home.ts';
import { clearHomeState } from '../../node/home-state.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { EXIT } from '../exit.ts';
import { askingCommand, clusterOf, type Flags } from '../flags.ts';
import { show, table } from '../output.ts';
import { asMember, settingOf, stoppedHome, withMember } from '../reach.ts';

type State = ResultOf<'state'>;

const TO_CLEAR = {
  home: 'Stop every member, and run coterie state clear --yes',
  database: 'Stop every member, and run coterie state clear --yes',
  voters: "Stop every member, and empty each voter's data folder",
  none: 'Stop every member',
};

/** Adds `coterie state`. */
export function addState(program: Command): void {
  askingCommand(program, 'state [action...]', {
    summary: 'Show where the state is kept, or clear it',
    details: 'Action: clear, for the home folder or a database, once every member has stopped',
    examples: ['coterie state --cluster orders', 'coterie state clear --cluster orders --yes'],
  })
    .option('--yes', 'with clear: accept that counters start over, and all else is lost')
    .action(async (words: string[], flags: Flags & { yes?: boolean }) => {
      if (readAction({ clear: () => true }, words)) return clear(flags);
      const path = await stoppedHome(flags);
      const state: State =
        path && !existsSync(path)
          ? { kind: 'home', path, entries: 0, bytes: 0, restoring: false, setAside: [] }
          : await withMember(flags, (ask) => ask('state'));
      show(flags, state, describe);
      if (state.restoring) process.exitCode = EXIT.failed;
    });
}

async function clear(flags: Flags & { yes?: boolean }): Promise<void> {
  const path = await stoppedHome(flags);
  if (path === undefined && settingOf(flags) !== 'database') {
    const why = 'clear is for the home folder or a database, once every member has stopped';
    throw new CoterieError('NOT_APPLIED', `Nothing was cleared: ${why}. \`coterie state\` says what to do here`);
  }
  const place = path ?? 'the database';
  if (!flags.yes) throw usageError(`This deletes the state in ${place} for good. To go on, give --yes`);
  const { clearState } = await import('../../operator/restore.ts');
  // The folder is deleted, and not opened, so that a damaged one can be cleared too.
  const cleared = path
    ? await inHome((home) => clearHomeState(home, clusterOf(flags)))
    : await asMember(flags, (channel) => clearState(channel, new AbortController().signal));
  show(flags, { path, cleared }, () => [cleared ? `Cleared the state in ${place}` : `There is no state in ${place}`]);
}

function describe({ kind, path, entries, bytes, restoring, setAside }: State): string[] {
  const place = {
    home: path,
    database: 'the database',
    voters: `the voters' data folders${path ? `, such as ${path}` : ''}`,
    none: "nothing but the members' memory",
  };
  return table([
    ['Kept in', place[kind]],
    ['Entries', `${entries} (${Math.ceil(bytes / 1024)} KiB)`],
    ['To clear', TO_CLEAR[kind]],
    ...(restoring
      ? [['Restore', 'UNFINISHED, so all else waits. If it was interrupted, run coterie restore again']]
      : []),
    ...setAside.map((folder) => ['Set aside', folder]),
  ]);
}
