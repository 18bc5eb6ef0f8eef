import type { Command } from 'commander';
import { spreadOf } from '../../client/shards.ts';
import { type Verdict, verdictOn } from '../../client/verdict.ts';
import type { Report } from '../../operator/report.ts';
import type { ShardsReport } from '../../operator/shards.ts';
import { withClient } from '../asking.ts';
import { type LockFlags, lockFindings, lockTable, readLocks, withLockFlags } from '../database-locks.ts';
import { EXIT } from '../exit.ts';
import { describeFinding, exitCodeFor } from '../findings.ts';
import { askingCommand } from '../flags.ts';
import { andMore, listed, show, table } from '../output.ts';
import { cronTable } from './cron.ts';
import { processorTable } from './processor.ts';
import { singletonTable } from './singleton.ts';
import { voterTable } from './voters.ts';

/** More would push the first off the screen. The JSON has up to 500. */
const MAX_PRINTED_FINDINGS = 20;

const STORAGES = {
  home: 'in the home folder',
  database: 'in the database',
  voters: "on the voters' disks",
  none: 'in memory only',
};

/** Adds `coterie status`. */
export function addStatus(program: Command): void {
  const command = askingCommand(program, 'status', {
    summary: 'Show the members, what they run, and what is amiss',
    details: 'If several views answer, it shows each. With --member, the exit code says only whether that one may act.',
    examples: ['coterie status --cluster orders', 'coterie status --cluster orders --member node2 --json'],
  });
  withLockFlags(command).action(async (flags: LockFlags) => {
    const locks = await readLocks(flags);
    if (locks) {
      const findings = lockFindings(locks);
      const amiss = locks[0] ? findings.filter(({ level }) => level !== 'ok') : [];
      process.exitCode = exitCodeFor(findings);
      return show(flags, { locks }, () => [...lockTable(locks), ...amiss.flatMap(describeFinding)]);
    }
    const status = await withClient(flags, async (client) => {
      const { views, silent } = await client.survey();
      const chosen = client.chosenIn(views);
      const report =
        views.find(({ answeredBy }) => answeredBy.id === chosen.id) ??
        (await client.askAt<Report>(chosen.address, 'status'));
      const otherViews = views.filter(({ members }) => members[0]?.id !== report.members[0]?.id);
      return { ...report, ...verdictOn([report, ...otherViews], silent), otherViews, silent };
    });
    // The verdict comes last, where a terminal leaves it in sight.
    show(flags, status, ({ otherViews }) => [
      ...describeReport(status),
      ...otherViews.flatMap((report) => ['', '-'.repeat(60), '', ...describeReport(report)]),
      '',
      ...describeVerdict(status),
    ]);
    // As a readiness probe, it must not take every member out of service for one failed job.
    if (flags.member !== undefined) process.exitCode = status.primary ? EXIT.fine : EXIT.notPrimary;
    else process.exitCode = exitCodeFor(status.findings);
  });
}

function describeVerdict({ findings, findingsInAll }: Verdict): string[] {
  const printed = findings.slice(0, MAX_PRINTED_FINDINGS);
  return printed[0] ? [...printed.flatMap(describeFinding), ...andMore(printed, findingsInAll)] : ['Nothing is amiss.'];
}

/** One view, and what runs in it. */
export function describeReport(report: Report): string[] {
  const { cluster, view, cause, coordinator, primary, members, voters, domain, drains } = report;
  const { crons, cronsInAll, shards, processors } = report;
  const singletons = report.singletons.filter(({ kind }) => kind !== 'cron');
  const workOf = (id: string) => drains.find(({ memberId }) => memberId === id)?.state ?? '';
  const sections = [
    table([
      ['Cluster', cluster],
      ['View', `${view} (${cause})`],
      ['Coordinator', coordinator],
      ['Primary', primary ? 'yes' : 'NO'],
      ['State kept', STORAGES[report.storage.kind]],
      ...(domain ? [['Domain master', domain.master ?? 'NONE']] : []),
    ]),
    table([
      ['MEMBER', 'ADDRESS', 'ROLES', drains[0] ? 'WORK' : ''],
      ...members.map(({ id, name, address, roles }) => [name, address, listed(roles), workOf(id)]),
    ]),
    voters && voterTable(voters),
    singletons[0] && singletonTable(singletons),
    crons[0] && cronTable(crons, cronsInAll),
    shards[0] && shardsTable(shards),
    processors[0] && processorTable(processors),
  ];
  return sections.flatMap((lines) => (lines ? ['', ...lines] : [])).slice(1);
}

function shardsTable(shards: readonly ShardsReport[]): string[] {
  return table([
    ['SHARDS', 'OWNED', 'PROVIDERS'],
    ...shards.map((one) => [one.name, `${one.owned} of ${one.count}`, listed(spreadOf(one))]),
  ]);
}
