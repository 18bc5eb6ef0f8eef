import type { Command } from 'commander';
import type { ResultOf } from '../../operator/requests.ts';
import { askCluster } from '../asking.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { andMore, show, table } from '../output.ts';

/** Adds `coterie maps`. */
export function addMaps(program: Command): void {
  askingCommand(program, 'maps', {
    summary: 'List the replicated maps, and their sizes',
    examples: ['coterie maps --cluster orders'],
  }).action(async (flags: Flags) => show(flags, await askCluster<ResultOf<'maps'>>(flags, 'maps'), describe));
}

function describe({ maps, total }: ResultOf<'maps'>): string[] {
  if (total === 0) return ['No map has entries'];
  return [...table([['MAP', 'ENTRIES'], ...maps.map(({ name, entries }) => [name, entries])]), ...andMore(maps, total)];
}
