export function median(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** The sample that 99% are at least as good as, by nearest rank: for a rate, that is the slow end. */
export function p99(samples, higherIsBetter) {
  const bestFirst = samples.toSorted((a, b) => (higherIsBetter ? b - a : a - b));
  return bestFirst[Math.ceil(samples.length * 0.99) - 1];
}

/** Of a row's results for the systems `names`, the one with the best `statistic`. */
export function best(row, names, statistic = 'median') {
  const measured = row.results.filter((result) => names.includes(result.system) && result[statistic] !== undefined);
  return measured.toSorted((a, b) => (a[statistic] - b[statistic]) * (row.higherIsBetter ? -1 : 1))[0];
}
