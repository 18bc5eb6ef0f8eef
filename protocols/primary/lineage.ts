import type { Answer } from '../events.ts';
import { idsOf, type Member } from '../view.ts';
import { votes } from './inheritance.ts';
import type { History, PrimaryRecord } from './messages.ts';

/** What the members of a proposal know, taken together, of the primary views before it. */
export interface Lineage {
  /** The newest that is known to have been installed. */
  readonly last: PrimaryRecord | undefined;
  /** `last`, then every later attempt that may have been installed. The view must inherit from them all. */
  readonly records: readonly PrimaryRecord[];
  /** The keys of attempts that are now known never to have been installed. */
  readonly failed: readonly string[];
  /** The newest record's founding, and failed ones that sprang from it. A log labelled with any holds its state. */
  readonly kin: ReadonlySet<string>;
  readonly discounted: ReadonlySet<string>;
  /** Another founding has handed out tokens since this one began, so no term of either may go on. */
  readonly contested: boolean;
}

export function keyOf({ id, members }: PrimaryRecord): string {
  return `${id}:${members[0]}`;
}

export function seatedIn(record: PrimaryRecord, member: Member): boolean {
  return votes(record.terms, member) && (record.terms.voters !== undefined || record.members.includes(member.id));
}

/** `answers` begins with the proposer's. */
export function trace(answers: readonly Answer[]): Lineage {
  const own = answers[0]?.primary;
  // A running cluster is not set back by a member from some other founding, whatever that one's clock said.
  const running =
    own?.leased && own.last ? [own.last, ...own.attempts].map(({ terms }) => terms.founding.id) : undefined;
  const counts = (record: PrimaryRecord) => running?.includes(record.terms.founding.id) ?? true;

  let last: PrimaryRecord | undefined;
  for (const { primary, previous } of answers) {
    if (!primary.last || !counts(primary.last) || (last && !isNewer(primary.last, last))) continue;
    last = primary.last.members.length > 0 ? primary.last : { ...primary.last, members: idsOf(previous) };
  }

  const attempts = new Map<string, PrimaryRecord>();
  for (const attempt of answers.flatMap(({ primary }) => primary.attempts)) {
    const later = !last || (attempt.id > last.id && attempt.terms.founding.stamp >= last.terms.founding.stamp);
    if (later && counts(attempt)) attempts.set(keyOf(attempt), attempt);
  }
  const failed = [...attempts.values()].filter((attempt) => hasFailed(attempt, answers));
  const open = [...attempts.values()].filter((attempt) => !failed.includes(attempt)).sort((a, b) => a.id - b.id);
  const records = last ? [last, ...open] : open;

  const founding = records.at(-1)?.terms.founding;
  const kin = new Set(founding && [founding.id]);
  for (const { terms } of failed.sort((a, b) => a.id - b.id))
    if (kin.has(terms.founding.parent ?? '')) kin.add(terms.founding.id);
  const foreign = (answer: Answer) => answer.primary.last && isOutsider(answer, records);
  return {
    last,
    records,
    failed: failed.map(keyOf),
    kin,
    discounted: new Set(answers.flatMap(({ primary }) => primary.discounted)),
    contested:
      founding !== undefined && answers.some((answer) => foreign(answer) && answer.position.issued > founding.stamp),
  };
}

/** Whether a later primary view has waited out, or taken over, all that a member with this history can have promised. */
export function isOutlived({ last, attempts }: History, lineage: Lineage): boolean {
  const newest = lineage.last;
  const outlived = (record: PrimaryRecord) =>
    record.terms.founding.id === newest?.terms.founding.id && record.id < newest.id;
  return last !== undefined && outlived(last) && attempts.every(outlived);
}

/** Whether the member has never been primary in the founding of any of these records. */
export function isOutsider({ primary }: Answer, records: readonly PrimaryRecord[]): boolean {
  return !records.some(({ terms }) => terms.founding.id === primary.last?.terms.founding.id);
}

function isNewer(a: PrimaryRecord, b: PrimaryRecord): boolean {
  return a.terms.founding.id === b.terms.founding.id ? a.id > b.id : a.terms.founding.stamp > b.terms.founding.stamp;
}

/** Its proposer would have installed it first, and only after all its voters had taken its log. */
function hasFailed(attempt: PrimaryRecord, answers: readonly Answer[]): boolean {
  return answers.some(
    ({ member, position }) =>
      member.id === attempt.members[0] || (position.epoch < attempt.id && seatedIn(attempt, member)),
  );
}
