import { expect, test } from 'vitest';
import { randomRun, replayCommand } from './random-run.ts';

const BATCH = 30;

/** Random runs as tests. */
export function testSeeds(first: number, last: number) {
  for (let from = first; from <= last; from += BATCH) {
    test(`seeds ${from} to ${from + BATCH - 1} keep every guarantee`, async () => {
      for (let seed = from; seed < from + BATCH; seed++) expect(await randomRun(seed), replayCommand(seed)).toEqual([]);
    });
  }
}
