import type { Answer } from '../events.ts';
import { type Lineage, seatedIn } from '../primary/lineage.ts';
import type { CatchUp, Position } from './messages.ts';
import type { Replica } from './replica.ts';

/**
 * Whose log the next primary view goes on from, and how each member gets it. A batch commits only once every voter
 * has it, so any voter of the newest record has all that was acknowledged. That is nearly always the proposer, whose
 * answer comes first. If it is not, the proposer alone catches up, and proposes again.
 */
export function reconcile(replica: Replica, answers: readonly Answer[], { records }: Lineage): Map<string, CatchUp> {
  const own = answers[0] as Answer;
  const newest = records.at(-1);
  const complete = (answer: Answer) => newest && answer.position.epoch >= newest.id && seatedIn(newest, answer.member);
  const enough = complete(own) ? [own] : answers.filter(complete);
  if (enough.length === 0) enough.push(newestOf(answers, newest?.terms.founding.id));

  const covers = ({ position }: Answer) =>
    position.founding === own.position.founding && compare(own.position, position) >= 0;
  if (!enough.some(covers))
    return new Map([[own.member.id, { type: 'fetch', source: (enough[0] as Answer).member.id }]]);

  const token = Math.max(...answers.map(({ position }) => position.token));
  return new Map(
    answers.map(({ member, position }): [string, CatchUp] => {
      const patch = replica.patchFor(position, token);
      return [member.id, patch ? { type: 'patch', patch } : { type: 'fetch', source: own.member.id }];
    }),
  );
}

function newestOf(answers: readonly Answer[], founding: string | undefined): Answer {
  const related = answers.filter(({ position }) => position.founding === founding);
  return (related.length > 0 ? related : answers).reduce((a, b) => (compare(b.position, a.position) > 0 ? b : a));
}

function compare(a: Position, b: Position): number {
  return a.epoch - b.epoch || a.end - b.end;
}
