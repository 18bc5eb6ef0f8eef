import { type Answer, holdsLogOf, tookLogOf } from './basis.ts';
import { foundingOf } from './records.ts';
import { type Case, hasWholeLog, isHeir } from './rules.ts';

/** The members whose log a primary view may go on from. */
export interface Sources {
  /** Whether the best of their logs has every commit up to the view `last`. */
  readonly whole: boolean;
  includes(answer: Answer): boolean;
}

export function sourcesOf(view: Case, founds: boolean): Sources {
  const { last } = view.basis;
  if (!last) return { whole: false, includes: () => true };
  if (founds && last.configuration.disks && isHeir(view)) {
    // The only voter here with the last commits may be foundings further on. Only heirs can have given it their logs.
    return { whole: true, includes: (answer) => tookLogOf(answer, last) };
  }
  if (hasWholeLog(view)) return { whole: true, includes: (answer) => holdsLogOf(answer, last) };
  // With no voter's log at hand, a founding makes do with any of the last founding's, or else any at all.
  const related = ({ report: { label } }: Answer) => [label.founding, label.parent].includes(foundingOf(last));
  return { whole: false, includes: view.answers.some(related) ? related : () => true };
}
