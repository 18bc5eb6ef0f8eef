// One verdict on a cluster, from the reports of all its views. `status`, `doctor` and the console each give this one.
import { processesAt, some } from '../../protocols/primary/rules.ts';
import { withNames } from '../channel/status.ts';
import { about, type Finding, gravestFirst } from '../operator/findings/finding.ts';
import type { Report } from '../operator/report.ts';

/** What is amiss in a cluster, with the problems first. */
export interface Verdict {
  /** False if there is a problem. Warnings do not count. */
  readonly healthy: boolean;
  readonly findings: Finding[];
  /** With those that are not listed. */
  readonly findingsInAll: number;
}

const RECONNECT = 'Run `coterie doctor` on a host of each side, and mend what keeps them apart.';

/** A primary view first, then the largest, then the latest. */
export function bestFirst(a: Report, b: Report): number {
  return Number(b.primary) - Number(a.primary) || b.members.length - a.members.length || b.view - a.view;
}

/** `reports` has at least one. `silent` has the addresses of processes that run, and are in none of the views. */
export function verdictOn(reports: readonly Report[], silent: readonly string[] = []): Verdict {
  const views = apart(reports);
  const [best] = views as [Report];
  const { problem, warning } = about({ kind: 'cluster', name: best.cluster ?? '' });
  const primaries = views.filter(({ primary }) => primary);
  const ofViews: Finding[] = [];
  if (primaries.length > 1) {
    const message = `${primaries.length} views are primary at once, so work may be done twice: ${sides(primaries)}`;
    const help = `Stop the members of all but one side now. Then compare their quorum settings. ${RECONNECT}`;
    ofViews.push(problem('two-primaries', message, help));
  }
  if (views.length > Math.max(1, primaries.length)) {
    const stopped = views.filter(({ primary }) => !primary);
    const reasons = best.primary ? stopped.map((view) => ` ${sides([view])} may not act. ${view.why}`).join('') : '';
    ofViews.push(problem('split', `The cluster is split into ${sides(views)}.${reasons}`, RECONNECT));
  }
  if (silent.length > 0) {
    const message = `Running but in no view, so paused or starting: ${processesAt(silent)}.`;
    ofViews.push(warning('silent', message, 'If this lasts, resume or end each.'));
  }
  // One side may know the names at addresses that the other has never met.
  const known = knownTo(views);
  const named = (finding: Finding) => ({ ...finding, message: withNames(finding.message, known) });
  const ofCluster = (finding: Finding) => (finding.kind === 'cluster' ? named(finding) : finding);
  const findings = gravestFirst([...ofViews, ...best.findings].map(ofCluster));
  return {
    healthy: findings.every(({ level }) => level !== 'problem'),
    findings,
    findingsInAll: ofViews.length + best.findingsInAll,
  };
}

/** All members that these reports know of, past ones first. */
export function knownTo(reports: readonly Report[]) {
  return [...reports.flatMap(({ departed }) => departed), ...reports.flatMap(({ members }) => members)];
}

/** Views that share a member were seen on both sides of one change, and are no split. */
function apart(reports: readonly Report[]): Report[] {
  const seen = new Set<string>();
  return reports.toSorted(bestFirst).filter(({ members }) => {
    if (members.some(({ id }) => seen.has(id))) return false;
    for (const { id } of members) seen.add(id);
    return true;
  });
}

function sides(views: readonly Report[]): string {
  return views.map(({ members }) => `[${some(members.map(({ name }) => name))}]`).join(' and ');
}
