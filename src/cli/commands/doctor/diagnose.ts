import { NO_VIEW } from '../../../../protocols/view.ts';
import type { Report } from '../../../operator/report.ts';
import type { Examination, Facts } from './examine.ts';
import { type Finding, ok, problem, warning } from './finding.ts';
import { networkFindings } from './network-findings.ts';
import { routeFindings } from './route-findings.ts';

/** Judges the facts. */
export function diagnose(facts: Examination): Finding[] {
  const all = facts.interfaces.map(({ name, address }) => `${name} (${address})`).join(', ');
  const host = [
    ok('interfaces', `Interfaces: ${all}`),
    ...facts.strays.map((stray) => warning('settings', stray, 'Check its spelling.')),
  ];
  if ('badSetting' in facts) return [...host, problem('settings', facts.badSetting)];
  return [...host, ...networkFindings(facts), ...routeFindings(facts), ...arbiter(facts), ...views(facts)];
}

function arbiter({ place: { config }, expected: { arbiterError } }: Facts): Finding[] {
  if (config.quorum.kind !== 'arbiter') return [];
  if (arbiterError)
    return [problem('arbiter', arbiterError, 'With no arbiter, the cluster stops after arbiterLeaseMs.')];
  return [ok('arbiter', `${config.database ? 'The database' : 'The API server'} answers`)];
}

function views({ visits }: Facts): Finding[] {
  const reports = visits.flatMap(({ tcp }) => (typeof tcp === 'object' && tcp.view !== NO_VIEW ? [tcp] : []));
  const distinct = [...new Map(reports.map((report) => [report.members[0]?.id, report])).values()];
  const titleOf = ({ view, coordinator, members }: Report) => `View ${view} of ${coordinator} (${members.length})`;
  const findings = distinct.map((report) =>
    report.primary
      ? ok('primary', `${titleOf(report)} is primary`)
      : problem('primary', `${titleOf(report)} is not primary. ${report.why}`, report.help),
  );
  if (distinct.length < 2) return findings;
  const help = 'They reach this host, but not each other. Run the doctor on each of their hosts.';
  return [...findings, problem('split', `The members are in ${distinct.length} separate views`, help)];
}
