import type { Command } from 'commander';
import { withClient } from './client.ts';
import { EXIT } from './exit.ts';
import { askingCommand, type Flags } from './flags.ts';
import { show, table } from './output.ts';

export function addStatus(program: Command): void {
  askingCommand(program, 'status', {
    summary: 'Show the view, its members and what they run',
    examples: ['coterie status --cluster orders'],
  }).action(async (flags: Flags) => {
    const { views } = await withClient(flags, (client) => client.survey());
    show(flags, views[0], ({ members }) => table(members.map(({ name, address }) => [name, address])));
    if (!views[0].primary) process.exitCode = EXIT.notPrimary;
  });
}
