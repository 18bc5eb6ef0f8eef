// A member sends and closes at the worst moment. Whoever is in its last view must still get the message (M4).
import { expect, test } from 'vitest';
import type { Channel } from '../../src/index.ts';
import { cluster, LAN, namesIn, recordingLogger, simulate, together } from '../support/cluster.ts';

/** Returns the names of those that have had a message. */
function hearers(channels: Channel[]) {
  const names: string[] = [];
  for (const channel of channels) channel.on('message', () => names.push(channel.self.name));
  return names;
}

test('a multicast is not acknowledged by members that are going on without its sender', async () => {
  const sim = simulate({ delayMs: 5 });
  const logger = recordingLogger();
  const [a, b, c] = await cluster(sim, 'abc', { ...LAN, quorum: 2, logger });
  const heard = hearers([a, b]);
  logger.lines.length = 0;
  sim.partition([a, b], [c]);
  // Its own detector starts late, so that it has not given the others up yet.
  sim.pause(c, 1500);
  await sim.until(() => logger.lines.some(({ member, step }) => member === 'b' && step === 'report'));
  sim.heal();
  void c.send('last words');
  await sim.run(c.close());
  await sim.until(() => together([a, b]));
  await sim.advance(1000);
  expect([...namesIn(c)].filter((name) => name !== 'c' && !heard.includes(name))).toEqual([]);
});

test('a total-order message outlives its sender and the coordinator', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc', { ...LAN, quorum: 1 });
  const heard = hearers([b]);
  sim.block([a], [b]);
  void c.send('last words', { order: 'total' });
  const closed = c.close();
  await sim.advance(50);
  sim.crash(a);
  await sim.run(closed);
  await sim.until(() => together([b]));
  expect([namesIn(c).includes('b'), heard]).toEqual([true, ['b']]);
});

test.each([0, 0.2])(
  'with a loss of %d, a sender in total order closes without waiting for a time-out',
  async (loss) => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc');
    const heard = hearers([a, b]);
    const startedAt = sim.now;
    sim.network.loss = loss;
    void c.send('last words', { order: 'total' });
    await sim.run(c.close());
    expect(heard.sort()).toEqual(['a', 'b']);
    expect(sim.now - startedAt).toBeLessThan(c.failureTimeoutMs / 2);
  },
);
