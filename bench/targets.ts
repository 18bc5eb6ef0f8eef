import { best } from './statistics.ts';
import type { Judged, Row, Target } from './types.ts';

/** Adds `ratio` and `verdict` to a target of `row`. Returns nothing if what it compares with was not run. */
export function judge(target: Target, row: Row<unknown>, rows: readonly Row<unknown>[]): Judged | undefined {
  const { of = 'coterie', systems = [], statistic = 'median', atMost = Infinity, atLeast = 0 } = target;
  const ours = row.results.find((result) => result.system === of);
  const other = target.row ? rows.find(({ id }) => id === target.row) : row;
  const reference = target.value ?? (other && best(other, systems, statistic)?.[statistic]);
  if (!ours || reference === undefined) return undefined;
  // The trials that did end say nothing of the one that did not.
  if (ours.failures.length > 0) return { ...target, verdict: 'failed' };
  const ratio = (ours[statistic] ?? NaN) / reference;
  return { ...target, ratio, verdict: ratio <= atMost && ratio >= atLeast ? 'met' : 'missed' };
}
