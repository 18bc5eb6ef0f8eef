// In a random run a close() seldom falls within a view change, or just before a crash. Here it always does.
import { expect, test } from 'vitest';
import { cluster, LAN, recordingLogger, simulate } from '../support/cluster.ts';

const SEEDS = 80;

/** Returns what members of the leaver's last view have missed, though they went on from that view. */
async function missedIn(seed: number) {
  const sim = simulate({ seed, delayMs: 2, jitterMs: 2 });
  const { random } = sim;
  const logger = recordingLogger();
  const channels = await cluster(sim, 'abcd', { ...LAN, quorum: 1, logger });
  const leaver = random.pick(channels);
  const others = channels.filter((channel) => channel !== leaver);
  const heard = new Set<string>();
  const seen = new Set<string>();
  for (const channel of others) {
    const note = () => seen.add(`${channel.self.name} in ${channel.view.id} of ${channel.view.coordinator.name}`);
    note();
    channel.on('view', note).on('message', ({ payload }) => heard.add(`${channel.self.name} ${payload}`));
  }

  if (random.chance(0.5)) {
    logger.lines.length = 0;
    sim.partition(others, [leaver]);
    sim.pause(leaver, 1500);
    await sim.until(() => logger.lines.some(({ step }) => step === 'report'));
    await sim.advance(random.between(0, 8));
    sim.heal();
  }
  sim.network.loss = random.pick([0, 0.1, 0.3]);
  const victim = random.chance(0.5) ? others[0] : random.pick(others);
  if (random.chance(0.5)) sim.block([victim], others);
  const order = random.pick(['sender', 'total'] as const);
  void leaver.send(order, { order });
  const closed = leaver.close();
  await sim.advance(random.between(0, 60));
  if (random.chance(0.7)) sim.crash(victim, { silent: random.chance(0.3) });
  sim.heal();
  await sim.run(closed);
  sim.network.loss = 0;
  await sim.advance(2 * leaver.failureTimeoutMs);

  const { id, coordinator } = leaver.view;
  const mates = others.filter((other) => sim.isRunning(other));
  const missed = mates
    .map(({ self }) => self.name)
    .filter((name) => seen.has(`${name} in ${id} of ${coordinator.name}`) && !heard.has(`${name} ${order}`));
  await sim.close();
  return missed.map((name) => `seed ${seed}: ${name} missed a message in ${order} order`);
}

test("a leaver's last message reaches all in its last view", async () => {
  const missed = [];
  for (let seed = 1; seed <= SEEDS; seed++) missed.push(...(await missedIn(seed)));
  expect(missed).toEqual([]);
});
