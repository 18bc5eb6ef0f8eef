import type { Command } from 'commander';
import { describeDrain, drainMember } from '../../client/drain.ts';
import { usageError } from '../../common/errors.ts';
import { withClient } from '../asking.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { show, warn } from '../output.ts';

/** Adds `coterie drain`. */
export function addDrain(program: Command): void {
  askingCommand(program, 'drain <member>', {
    summary: 'Have a member hand over its work, and take no more',
    details: 'The member is a name or an address. It stays in the cluster. This returns once its work has stopped.',
    examples: ['coterie drain node2 --cluster orders', 'coterie drain node2 --undo --cluster orders'],
  })
    .option('--undo', 'let it take work again')
    .action(async (member: string, flags: Flags & { undo?: boolean }) => {
      if (flags.member !== undefined) throw usageError('drain asks the member that it names, so it takes no --member');
      const result = await withClient(flags, (client) => drainMember(client, member, Boolean(flags.undo)));
      const { outcome, warning } = describeDrain(result);
      if (warning) warn(warning);
      show(flags, result, () => [outcome]);
    });
}
