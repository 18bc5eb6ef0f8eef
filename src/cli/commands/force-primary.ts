import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { checkConfirmation, force, namesIn, planForce, RISK } from '../../client/force.ts';
import { withClient } from '../asking.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { show, warn } from '../output.ts';
import { describeReport } from './status.ts';

/** `coterie force-primary`. */
export function addForcePrimary(program: Command): void {
  askingCommand(program, 'force-primary', {
    summary: 'Make a view primary although members are missing',
    details: RISK,
    examples: ['coterie force-primary --cluster orders', 'coterie force-primary --cluster orders --member node3 --yes'],
  })
    .option('--yes', 'accept the risk without being asked')
    .action(async (flags: Flags & { yes?: boolean }) => {
      const report = await withClient(flags, async (client) => {
        const plan = await planForce(client);
        const { view, notice } = plan;
        if (view.primary) {
          warn('This view is primary already, so nothing was forced');
          return view;
        }
        warn(`The view [${namesIn(view)}] is not primary. ${view.why}`, RISK, ...(notice ? [notice] : []));
        if (!flags.yes) checkConfirmation(client, await askForName(client.place.cluster));
        return force(client, plan);
      });
      show(flags, report, describeReport);
    });
}

async function askForName(cluster: string): Promise<string> {
  warn(`A script may give --yes. To go on, type the cluster's name, ${cluster}:`);
  const lines = createInterface(process.stdin);
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  process.stdin.destroy();
  return value;
}
