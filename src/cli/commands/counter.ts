import type { Command } from 'commander';
import { COUNTER_ACTIONS } from '../../client/counter.ts';
import { readAction } from '../../client/words.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { askCluster } from '../asking.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { show, table } from '../output.ts';

export function addCounter(program: Command): void {
  askingCommand(program, 'counter [name] [action...]', {
    summary: 'Read a counter, or add to it',
    details: 'Without a name, it lists them. Action: add N',
    examples: ['coterie counter jobs --cluster orders', 'coterie counter jobs add -5 --cluster orders'],
  }).action(async (name: string | undefined, words: string[], flags: Flags) => {
    if (name === undefined) return show(flags, await askCluster<ResultOf<'counters'>>(flags, 'counters'), describeAll);
    const add = readAction(COUNTER_ACTIONS, words);
    show(flags, await askCluster<ResultOf<'counter'>>(flags, 'counter', { name, add }), ({ value }) => [`${value}`]);
  });
}

function describeAll({ counters, total }: ResultOf<'counters'>): string[] {
  if (total === 0) return ['No counters'];
  const lines = table([['COUNTER', 'VALUE'], ...counters.map(({ name, value }) => [name, value])]);
  return total > counters.length ? [...lines, `and ${total - counters.length} more`] : lines;
}
