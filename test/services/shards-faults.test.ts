// Shards, semaphores and drains under the faults of the random runs. SEEDS=500 runs more.
import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { type Channel, Semaphore, Shards } from '../../src/index.ts';
import { checkers } from '../../src/testing/checkers/index.ts';
import { violations } from '../../src/testing/index.ts';
import { expected } from '../simulation/recorder.ts';
import { Run } from '../simulation/run.ts';
import { Workload } from '../simulation/workload.ts';

const SEEDS = Number(process.env.SEEDS ?? 24);
const COUNT = 7;
const PERMITS = 2;
const GAVE_UP = ['TIMEOUT', 'CLOSED', 'ABORTED', 'MEMBER_LEFT', 'NOT_APPLIED', 'OUTCOME_UNKNOWN'];

class Spreading extends Workload {
  readonly shards = new Map<Channel, Shards>();
  calm = false;
  holds = 0;

  override start(channel: Channel) {
    return Promise.all([super.start(channel), this.provide(channel)]);
  }

  override act(channel: Channel) {
    const { random } = this.recorder.sim;
    const wait = { timeoutMs: random.pick([50, 1000, 5000]) };
    const member = random.pick(channel.view.members);
    const actions = [
      () => Promise.all([1, 2].map(() => this.holdPermit(channel, wait))),
      () => this.holdPermit(channel, wait),
      () => channel.drain({ ...wait, member }),
      () => channel.undrain({ ...wait, member }),
      () => Promise.all([this.shards.get(channel).close().catch(expected('TIMEOUT')), this.provide(channel)]),
    ];
    return random
      .pick(actions)()
      .catch(expected(...GAVE_UP));
  }

  private provide(channel: Channel) {
    const { random } = this.recorder.sim;
    const running = new Map();
    return new Promise((_, fail) => {
      const start = async (shard, { token }) => {
        if (running.has(shard) || channel.draining) fail(new Error('A shard started twice, or on a drained member'));
        running.set(shard, this.recorder.begin(channel, `shard ${shard}`, token));
        if (random.chance(0.1)) await sleep(channel.clock, 300);
        if (!this.calm && random.chance(0.1)) throw new Error('This start fails');
      };
      const stop = async (shard) => {
        await sleep(channel.clock, random.pick([1, 1, 100, this.calm ? 1 : 3000]));
        running.get(shard)();
        running.delete(shard);
      };
      this.shards.set(channel, new Shards(channel, 'tenants', { count: COUNT, start, stop }));
    });
  }

  private holdPermit(channel: Channel, wait) {
    const hold = async ({ token }) => {
      const stopped = this.recorder.begin(channel, `hold ${this.holds++}`, token);
      await sleep(channel.clock, this.recorder.sim.random.pick([1, 50, 1500]));
      stopped();
    };
    return new Semaphore(channel, 'exports', { permits: PERMITS }).run(hold, wait).catch(expected('LOCK_LOST'));
  }
}

/** Gives each hold a permit that is free when it begins, if there is one, so that X1 can judge them. */
function byPermit(history) {
  const freeAt = Array(PERMITS).fill(0);
  const holds = history.terms.filter(({ resource }) => resource.startsWith('hold'));
  const terms = holds.map((hold) => {
    const permit = freeAt.indexOf(Math.min(...freeAt));
    freeAt[permit] = hold.until;
    return { ...hold, resource: `permit ${permit}` };
  });
  return { ...history, terms };
}

test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))('seed %i', async (seed) => {
  const run = new Run(seed, { workload: Spreading });
  const { sim, workload } = run;
  try {
    await run.misbehave();
    workload.calm = true;
    sim.heal();
    // Until then, a request to drain may still be on its way.
    await sim.advance(5000);
    for (const channel of run.running) channel.on('drain', () => run.detach(channel.undrain().catch(() => {})));
    for (const channel of run.running) run.detach(channel.undrain().catch(expected(...GAVE_UP)));
    await run.recover();
    const shares = () => run.running.flatMap((channel) => workload.shards.get(channel)?.owned.length ?? []);
    const all = () => shares().reduce((sum, share) => sum + share, 0) === COUNT;
    await sim.until(() => all() && Math.max(...shares()) - Math.min(...shares()) <= 1);
    await sim.until(() => run.settled());
    const history = run.history();
    expect([...violations(history), checkers.X1(byPermit(history))]).toEqual([undefined]);
  } finally {
    await sim.close();
  }
});
