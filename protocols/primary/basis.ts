import type { Answer as AnswerWith } from '../membership/participant.ts';
import { peerOf } from '../view.ts';
import { presenceOf, votersOf } from './inheritance.ts';
import type { PrimaryRecord, Report } from './messages.ts';
import { foundingOf, isNewer, keyOf, mayFollow } from './records.ts';

export type Answer = AnswerWith<Report>;

/** What a ballot must build on: all that its members know, taken together, of the primary views before it. */
export interface Basis {
  /** The newest view that is known to have been installed. Nothing has been committed in any later one. */
  readonly last: PrimaryRecord | undefined;
  /** `last`, then every attempt that may have been installed after it. */
  readonly records: readonly PrimaryRecord[];
  /** The keys of the attempts that are now known never to have been installed. */
  readonly failed: readonly string[];
  /** The ids of the members, and of the disks, that count as being here. */
  readonly present: ReadonlySet<string>;
  readonly discounted: ReadonlySet<string>;
  /** A founding that was ignored has a higher stamp than `last`, and may have been installed. */
  readonly outranked: boolean;
}

/** `answers` begins with the proposer's. */
export function basisOf(answers: readonly Answer[]): Basis {
  const own = answers[0]?.report;
  // A running cluster is not set back by a member from some other founding, whatever that one's clock said.
  const running = own?.leased && own.last ? [own.last, ...own.attempts].map((record) => foundingOf(record)) : undefined;
  const counts = (record: PrimaryRecord) => running?.includes(foundingOf(record)) ?? true;

  let last: PrimaryRecord | undefined;
  for (const { report, previous } of answers) {
    if (!report.last || !counts(report.last) || !isNewer(report.last, last)) continue;
    last = report.last.members.length > 0 ? report.last : { ...report.last, members: previous.map(peerOf) };
  }

  const known = new Map(answers.flatMap(({ report }) => report.attempts).map((attempt) => [keyOf(attempt), attempt]));
  // No disk is discounted, so `last` would have a higher stamp than any founding installed with a lower id.
  const ignored = (record: PrimaryRecord) =>
    !counts(record) || (last?.configuration.disks !== undefined && record.id < last.id);
  const attempts = [...known.values()].filter((attempt) => !ignored(attempt)).sort((a, b) => a.id - b.id);
  const later = attempts.filter((attempt) => mayFollow(attempt, last));
  const witnesses = answers.filter(({ report }) => !report.last || counts(report.last));
  const open = later.filter((attempt) => !hasFailed(attempt, witnesses));
  const trusted = answers
    .filter((answer) => !last || !hasForgotten(answer, last))
    .map((answer) => (last && isRolledBack(answer, last) ? { ...answer.member, disk: undefined } : answer.member));
  // A discount is true only together with the history that came with it.
  const related = answers.filter(({ report }) => foundingOf(report.last) === foundingOf(last));
  const above = (record: PrimaryRecord | undefined) => record !== undefined && ignored(record) && isNewer(record, last);
  return {
    last,
    records: last ? [last, ...open] : open,
    failed: later.filter((attempt) => !open.includes(attempt)).map(keyOf),
    present: presenceOf(trusted),
    discounted: new Set(related.flatMap(({ report }) => report.discounted)),
    outranked:
      answers.some(({ report }) => above(report.last)) ||
      [...known.values()].some((attempt) => above(attempt) && !hasFailed(attempt, answers)),
  };
}

/** Whether the member took the log of the view `last` as a voter, and still has it or one that went on from it. */
export function holdsLogOf(answer: Answer, last: PrimaryRecord): boolean {
  const { founding, parent } = answer.report.label;
  return tookLogOf(answer, last) && [founding, parent].includes(foundingOf(last));
}

/** Whether the member took the log of the view `last` as a voter, whatever it has taken since. */
export function tookLogOf(answer: Answer, last: PrimaryRecord): boolean {
  return isVoterOf(answer, last) && answer.report.label.epoch >= last.id;
}

/** Whether the member's data folder is an old copy: a view that its disk recorded is missing from it. */
export function isRolledBack(answer: Answer, last: PrimaryRecord): boolean {
  return last.configuration.disks !== undefined && isVoterOf(answer, last) && answer.report.label.epoch < last.id;
}

/** Whether a later primary view has waited out, or taken over, every lease that this member can have backed. */
export function isOutlived({ report }: Answer, { last }: Basis): boolean {
  const outlived = (record: PrimaryRecord) => foundingOf(record) === foundingOf(last) && record.id < (last?.id ?? -1);
  return report.last !== undefined && outlived(report.last) && report.attempts.every(outlived);
}

/** Whether the member has never been primary in the founding of any of these records. */
export function isOutsider({ report }: Answer, records: readonly PrimaryRecord[]): boolean {
  return report.hearsay === true || !records.some((record) => foundingOf(record) === foundingOf(report.last));
}

/** Such a member cannot tell a stale view of the record's founding from the last, so it counts for nothing there. */
export function hasForgotten({ report }: Answer, record: PrimaryRecord): boolean {
  return report.forsaken?.includes(foundingOf(record)) ?? false;
}

function isVoterOf({ member: { id, disk } }: Answer, record: PrimaryRecord): boolean {
  const voters = votersOf(record);
  return voters.includes(id) || (disk !== undefined && voters.includes(disk));
}

/** Its proposer would have installed it first, and only after all its members had recorded it. */
function hasFailed(attempt: PrimaryRecord, answers: readonly Answer[]): boolean {
  const key = keyOf(attempt);
  const members = new Set(attempt.members.map(({ id }) => id));
  const witnesses = answers.filter((answer) => !hasForgotten(answer, attempt));
  return witnesses.some(
    ({ member, report }) =>
      member.id === attempt.members[0]?.id ||
      (members.has(member.id) && !report.attempts.some((own) => keyOf(own) === key)),
  );
}
