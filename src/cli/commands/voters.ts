import type { Command } from 'commander';
import type { ResultOf } from '../../operator/requests.ts';
import { type Actions, readAction } from '../actions.ts';
import { askCluster } from '../asking.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { show, table, warn } from '../output.ts';

const ACTIONS: Actions<{ add?: string; remove?: string }> = {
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
    show(flags, result, ({ voters }) => voterTable(voters));
  });
}

export function voterTable(voters: ResultOf<'voters'>['voters']): string[] {
  return table([['VOTER', 'VOTING'], ...voters.map(({ name, voting }) => [name, voting ? 'yes' : 'no'])]);
}
