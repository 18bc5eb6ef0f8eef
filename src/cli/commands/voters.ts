import type { Command } from 'commander';
import { type Actions, readAction } from '../../client/words.ts';
import type { ResultOf } from '../../operator/requests.ts';
import type { VotersInput } from '../../operator/voters.ts';
import { askCluster } from '../asking.ts';
import { EXIT } from '../exit.ts';
import { describeFinding } from '../findings.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { show, table, warn } from '../output.ts';

const ACTIONS: Actions<VotersInput> = {
  'add NAME': (name) => ({ add: name.trim() }),
  'remove NAME': (name) => ({ remove: name.trim() }),
};

export function addVoters(program: Command): void {
  askingCommand(program, 'voters [action...]', {
    summary: 'List the voters, or add or remove one',
    details: `Actions: ${Object.keys(ACTIONS).join(' | ')}`,
    examples: ['coterie voters --cluster orders', 'coterie voters add node4 --cluster orders'],
  }).action(async (words: string[], flags: Flags) => {
    const change = readAction(ACTIONS, words) ?? {};
    const result = await askCluster<ResultOf<'voters'>>(flags, 'voters', change);
    if (result.voters.some(({ name, voting }) => name === change.add && !voting)) {
      warn(
        `${change.add} counts toward the majority, but does not vote yet. Start it with a data folder, or remove it`,
      );
    }
    show(flags, result, ({ voters, why, help = '' }) => [
      ...voterTable(voters),
      ...(why
        ? ['', ...describeFinding({ check: 'primary', level: 'problem', message: `No leader. ${why}`, help })]
        : []),
    ]);
    // Exit code 3 says that nothing was changed.
    if (result.why && words.length === 0) process.exitCode = EXIT.notPrimary;
  });
}

/** One row for each voter. */
export function voterTable(voters: ResultOf<'voters'>['voters']): string[] {
  const yes = (truth: boolean) => (truth ? 'yes' : 'no');
  const rows = voters.map(({ name, voting, present }) => [name, yes(voting), yes(present)]);
  return table([['VOTER', 'VOTING', 'IN THE VIEW'], ...rows]);
}
