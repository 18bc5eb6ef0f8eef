import { expect, test, vi } from 'vitest';
import { CLUSTER, cluster, namesIn, simulate } from '../support/cluster.ts';

// A real limit's worth of members would take a minute to simulate.
vi.mock('../../protocols/settings.ts', async (original) => ({ ...(await original()), MAX_MEMBERS: 4 }));

test('a process that would overfill the view is refused, and told the limit', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'abcd');
  const refusal = { code: 'JOIN_REFUSED', message: expect.stringContaining('4 members at most') };
  await expect(sim.run(sim.channel({ name: 'e' }).connect(CLUSTER), { timeoutMs: 100 })).rejects.toMatchObject(refusal);
  expect(namesIn(a)).toBe('abcd');
});
