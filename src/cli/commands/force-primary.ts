import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { namesIn, RISK, refuseBesidePrimary, votersAfterForcing } from '../../client/force.ts';
import { usageError } from '../../common/errors.ts';
import type { Report } from '../../operator/report.ts';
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
        const { views } = await client.survey();
        const { id, address } = client.chosenIn(views);
        const view = views.find(({ members }) => members.some((member) => member.id === id)) as Report;
        if (view.primary) {
          warn('This view is primary already, so nothing was forced');
          return view;
        }
        refuseBesidePrimary(views);
        if (views.length > 1 && flags.member === undefined) {
          const coordinators = views.map(({ coordinator }) => coordinator).join(', ');
          throw usageError(`Several views answered. Choose one with --member: ${coordinators}`);
        }
        const { voters, notice } = (await votersAfterForcing(client, view)) ?? {};
        warn(`The view [${namesIn(view)}] is not primary. ${view.why}`, RISK, ...(notice ? [notice] : []));
        if (!flags.yes) await confirm(client.place.cluster);
        // Whoever was asked may have taken minutes.
        if (!flags.yes) refuseBesidePrimary((await client.survey()).views);
        return client.askAt<Report>(address, 'forcePrimary', { memberIds: view.members.map(({ id }) => id), voters });
      });
      show(flags, report, describeReport);
    });
}

async function confirm(cluster: string): Promise<void> {
  warn(`To go on, type the cluster's name, ${cluster}:`);
  const lines = createInterface(process.stdin);
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  process.stdin.destroy();
  if (value.trim() !== cluster) throw usageError('Not confirmed, so nothing was forced. A script may give --yes');
}
