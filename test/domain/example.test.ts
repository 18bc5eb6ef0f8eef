import { expect, test } from 'vitest';
import { startNode } from '../support/processes.ts';

test('the example shows a change, a failover and a full restart', async () => {
  const { lines, errors, exited } = startNode(['examples/domain/tour.js'], { COTERIE_FAILURE_TIMEOUT_MS: '8000' });
  expect([await exited, errors]).toEqual([0, []]);
  const afterRestart = lines.slice(lines.findIndex((line) => line.includes('start again')));
  for (const name of ['a', 'b', 'c', 'web']) {
    const revisions = afterRestart.filter((line) => line.startsWith(`  ${name}: revision`));
    expect(revisions).toEqual([`  ${name}: revision 2: 16 threads, and the page "Hello"`]);
  }
});
