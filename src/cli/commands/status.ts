import type { Command } from 'commander';
import { spreadOf } from '../../client/shards.ts';
import type { Report } from '../../operator/report.ts';
import type { ShardsReport } from '../../operator/shards.ts';
import { withClient } from '../asking.ts';
import { type LockFlags, lockTable, readLocks, withLockFlags } from '../database-locks.ts';
import { EXIT } from '../exit.ts';
import { askingCommand } from '../flags.ts';
import { listed, show, table } from '../output.ts';
import { processorTable } from './processor.ts';
import { singletonTable } from './singleton.ts';
import { voterTable } from './voters.ts';

export function addStatus(program: Command): void {
  const command = askingCommand(program, 'status', {
    summary: 'Show the view, its members and what they run',
    details: 'If several views answer, it shows each.',
    examples: ['coterie status --cluster orders', 'coterie status --cluster orders --member node2 --json'],
  });
  withLockFlags(command).action(async (flags: LockFlags) => {
    const locks = await readLocks(flags);
    if (locks) {
      if (!locks.some(({ state }) => state === 'held') || locks.some(({ state }) => state === 'silent'))
        process.exitCode = EXIT.notPrimary;
      return show(flags, { locks }, () => lockTable(locks));
    }
    const status = await withClient(flags, async (client) => {
      const { views, silent } = await client.survey();
      const chosen = client.chosenIn(views);
      const report =
        views.find(({ answeredBy }) => answeredBy.id === chosen.id) ??
        (await client.askAt<Report>(chosen.address, 'status'));
      const otherViews = views.filter(({ members }) => members[0]?.id !== report.members[0]?.id);
      return { ...report, otherViews, silent };
    });
    show(flags, status, ({ otherViews, silent }) => [
      ...(otherViews.length > 0 ? [`The cluster is split: ${otherViews.length + 1} views answered.`, ''] : []),
      ...describeReport(status),
      ...otherViews.flatMap((report) => ['', '-'.repeat(60), '', ...describeReport(report)]),
      ...(silent.length > 0 ? ['', `Running but in no view, so paused or starting: ${silent.join(', ')}`] : []),
    ]);
    if (!status.primary) process.exitCode = EXIT.notPrimary;
  });
}

export function describeReport(report: Report): string[] {
  const { cluster, view, cause, coordinator, primary, why, help, members, voters, singletons, processors } = report;
  const { drains, shards } = report;
  const workOf = (id: string) => drains.find(({ memberId }) => memberId === id)?.state ?? '';
  const sections = [
    table([
      ['Cluster', cluster],
      ['View', `${view} (${cause})`],
      ['Coordinator', coordinator],
      ['Primary', primary ? 'yes' : `NO. ${why}`],
      ...(primary ? [] : [['To do', help]]),
    ]),
    table([
      ['MEMBER', 'ADDRESS', 'ROLES', drains[0] ? 'WORK' : ''],
      ...members.map(({ id, name, address, roles }) => [name, address, listed(roles), workOf(id)]),
    ]),
    voters && voterTable(voters),
    singletons[0] && singletonTable(singletons),
    shards[0] && shardsTable(shards),
    processors[0] && processorTable(processors),
  ];
  return sections.flatMap((lines) => (lines ? ['', ...lines] : [])).slice(1);
}

function shardsTable(shards: readonly ShardsReport[]): string[] {
  const lines = table([
    ['SHARDS', 'OWNED', 'PROVIDERS'],
    ...shards.map((one) => [one.name, `${one.owned} of ${one.count}`, listed(spreadOf(one))]),
  ]);
  const amiss = shards.filter(({ state }) => state !== 'running' && state !== 'unknown');
  return [...lines, ...amiss.map(({ name, why }) => `The shards ${name} do not all run: ${why}`)];
}
