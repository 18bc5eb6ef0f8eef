import { NO_VIEW } from '../../../../protocols/view.ts';
import { nameAt } from '../../../channel/status.ts';
import { bestFirst, knownTo, verdictOn } from '../../../client/verdict.ts';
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
  const reports = facts.visits.flatMap(({ tcp }) => (typeof tcp === 'object' && tcp.view !== NO_VIEW ? [tcp] : []));
  const known = knownTo(reports);
  const visits = facts.visits.map((visit) => ({ ...visit, name: nameAt(visit.address, known) }));
  const named = { ...facts, visits };
  const allBlocked = reports.length === 0 && visits.some(({ tcp }) => tcp === 'blocked');
  const verdict = allBlocked ? [problem('nobody', 'No member is free to answer', 'Ask again.')] : cluster(reports);
  // A blocked member is found by the call to it, and by the other members.
  const network = networkFindings(named).filter(({ message }) => !verdict.some((told) => told.message === message));
  return [...host, ...network, ...routeFindings(named), ...arbiter(facts), ...verdict];
}

function arbiter({ place: { config }, expected: { arbiterError } }: Facts): Finding[] {
  if (config.quorum.kind !== 'arbiter') return [];
  if (arbiterError)
    return [problem('arbiter', arbiterError, 'With no arbiter, the cluster stops after arbiterLeaseMs.')];
  return [ok('arbiter', `${config.database ? 'The database' : 'The API server'} answers`)];
}

/** What `status` says too. The visits have told of the members that are silent. */
function cluster(reports: readonly Report[]): Finding[] {
  const [best] = reports.toSorted(bestFirst);
  if (!best) return [];
  const { findings, findingsInAll } = verdictOn(reports);
  const title = `View ${best.view} of ${best.coordinator} (${best.members.length})`;
  const leads = best.primary && !findings.some(({ check }) => check === 'two-primaries');
  return [
    ...(leads ? [ok('primary', `${title} is primary`)] : []),
    ...findings,
    ...(findingsInAll > findings.length ? [warning('more', `There are ${findingsInAll} such findings in all`)] : []),
  ];
}
