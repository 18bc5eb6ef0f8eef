import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ownCluster, startNode } from '../support/processes.ts';

test('a full registry of small entries, and then a full queue, are refused before a heap of 256 MB is full', async () => {
  const program = join(import.meta.dirname, 'fill-registry.js');
  const { lines, exited } = startNode(['--max-old-space-size=256', program], ownCluster());
  expect(await exited).toBe(0);
  expect(JSON.parse(lines[0])).toEqual({ registry: 'REGISTRY_FULL', queue: 'QUEUE_FULL', whole: true });
}, 300_000);
