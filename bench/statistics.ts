import type { Row, SystemResult } from './types.ts';

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** The sample that 99% are at least as good as, by nearest rank: for a rate, that is the slow end. */
export function p99(samples: readonly number[], higherIsBetter?: boolean): number {
  const bestFirst = samples.toSorted((a, b) => (higherIsBetter ? b - a : a - b));
  return bestFirst[Math.ceil(samples.length * 0.99) - 1] ?? NaN;
}

/** Of a row's results for the systems `names`, the one with the best `statistic`. */
export function best(
  row: Row<unknown>,
  names: readonly string[],
  statistic: 'median' | 'p99' = 'median',
): SystemResult | undefined {
  const measured = row.results.filter((result) => names.includes(result.system) && result[statistic] !== undefined);
  return measured.toSorted((a, b) => ((a[statistic] ?? 0) - (b[statistic] ?? 0)) * (row.higherIsBetter ? -1 : 1))[0];
}
