import type { Answer, DownOf } from '../events.ts';
import { type Lineage, seatedIn } from '../primary/lineage.ts';
import type { CatchUp, Position } from './messages.ts';
import type { Replica } from './replica.ts';

/**
 * Whose log the next primary view goes on from, and how each member gets it. A batch commits only once every voter
 * has it, so any voter of the newest record has all that was acknowledged. That is nearly always the proposer, whose
 * answer comes first. If it is far behind, it alone catches up, and proposes again.
 */
export function reconcile(
  replica: Replica,
  answers: readonly Answer[],
  { records, kin }: Lineage,
): DownOf<'reconciled'> {
  const own = answers[0] as Answer;
  const newest = records.at(-1);
  const complete = ({ member, position }: Answer) =>
    newest && kin.has(position.founding) && position.epoch >= newest.id && seatedIn(newest, member);
  const sources = complete(own) ? [own] : answers.filter(complete);
  const whole = sources.length > 0;
  if (!whole) sources.push(newestOf(answers, kin));

  const catchUps = new Map<string, CatchUp>();
  if (!sources.some(({ position }) => covers(own.position, position) || patchFrom(replica, position))) {
    catchUps.set(own.member.id, { type: 'fetch', source: (sources[0] as Answer).member.id });
    return { type: 'reconciled', catchUps, whole };
  }
  const token = Math.max(...answers.map(({ position }) => position.token));
  for (const { member, position } of answers) {
    const patch = replica.patchFor(position, token);
    catchUps.set(member.id, patch ? { type: 'patch', patch } : { type: 'fetch', source: own.member.id });
  }
  return { type: 'reconciled', catchUps, whole };
}

function covers(own: Position, other: Position): boolean {
  return own.founding === other.founding && compare(own, other) >= 0;
}

/** Returns whether the other's recent batches were enough. */
function patchFrom(replica: Replica, { founding, epoch, end, recent }: Position): boolean {
  const from = replica.applied;
  if (!recent || founding !== replica.position.founding || from < recent.from || from > end) return false;
  replica.adopt({ founding, epoch, patch: { ...recent, from, batches: recent.batches.slice(from - recent.from) } });
  return true;
}

function newestOf(answers: readonly Answer[], kin: ReadonlySet<string>): Answer {
  const related = answers.filter(({ position }) => kin.has(position.founding));
  return (related.length > 0 ? related : answers).reduce((a, b) => (compare(b.position, a.position) > 0 ? b : a));
}

function compare(a: Position, b: Position): number {
  return a.epoch - b.epoch || a.end - b.end;
}
