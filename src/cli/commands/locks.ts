import type { Command } from 'commander';
import { placesOf } from '../../client/locks.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { askCluster } from '../asking.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { listed, show, table } from '../output.ts';

/** Adds `coterie locks`. */
export function addLocks(program: Command): void {
  askingCommand(program, 'locks [name]', {
    summary: 'Show who holds each lock and semaphore, and who waits',
    details: 'Without a name, it lists all that are held, those with the most waiters first.',
    examples: ['coterie locks --cluster orders', 'coterie locks exports --cluster orders --json'],
  }).action(async (name: string | undefined, flags: Flags) => {
    const found = await askCluster<ResultOf<'locks'>>(flags, 'locks', { name: name?.trim() });
    const none = `No lock or semaphore ${name === undefined ? '' : `named ${name} `}is held`;
    show(flags, found, () => (found.total > 0 ? describe(found) : [none]));
  });
}

function describe({ locks, total }: ResultOf<'locks'>): string[] {
  const lines = table([
    ['NAME', 'KIND', 'HELD', 'BY', 'WAITING'],
    ...locks.map(({ name, kind, held, permits, holders, waiters }) => [
      name,
      kind,
      `${held} of ${permits}`,
      listed(placesOf(holders)),
      listed(placesOf(waiters)),
    ]),
  ]);
  return total > locks.length ? [...lines, `and ${total - locks.length} more`] : lines;
}
