// Shards, a semaphore and drains: each shard and permit has one holder, and the shards end evenly spread.
import assert from 'node:assert';
import { sleep } from '../../../src/common/wait.ts';
import { type Channel, Semaphore, Shards } from '../../../src/index.ts';
import { checkers } from '../../../src/testing/index.ts';
import { expected, GAVE_UP } from '../recorder.ts';
import type { Run } from '../run.ts';
import type { Extra } from '../workload.ts';

const COUNT = 7;
const PERMITS = 2;

export class Spreading implements Extra {
  readonly #run: Run;
  readonly #shards = new Map<Channel, Shards>();
  #calm = false;
  #holds = 0;

  constructor(run: Run) {
    this.#run = run;
  }

  start(channel: Channel) {
    const { recorder, sim } = this.#run;
    const { random } = sim;
    const running = new Map();
    return new Promise((_, fail) => {
      const start = async (shard, { token }) => {
        if (running.has(shard) || channel.draining) fail(new Error('A shard started twice, or on a drained member'));
        running.set(shard, recorder.begin(channel, `shard ${shard}`, token));
        if (random.chance(0.1)) await sleep(channel.clock, 300);
        if (!this.#calm && random.chance(0.1)) throw new Error('This start fails');
      };
      const stop = async (shard) => {
        await sleep(channel.clock, random.pick([1, 1, 100, this.#calm ? 1 : 3000]));
        running.get(shard)();
        running.delete(shard);
      };
      this.#shards.set(channel, new Shards(channel, 'tenants', { count: COUNT, start, stop }));
    });
  }

  act(channel: Channel, wait) {
    const { random } = this.#run.sim;
    const member = random.pick(channel.view.members);
    return random.pick([
      () => Promise.all([1, 2].map(() => this.#holdPermit(channel, wait))),
      () => this.#holdPermit(channel, wait),
      () => channel.drain({ ...wait, member }),
      () => channel.undrain({ ...wait, member }),
      () => Promise.all([this.#shards.get(channel).close().catch(expected('TIMEOUT')), this.start(channel)]),
    ])();
  }

  calm() {
    const run = this.#run;
    this.#calm = true;
    for (const channel of run.running) {
      const undrain = () => run.detach(channel.undrain().catch(expected(...GAVE_UP)));
      // A request to drain may still be on its way.
      channel.on('drain', (draining) => draining && undrain());
      if (channel.draining) undrain();
    }
  }

  async finish() {
    const run = this.#run;
    const shares = () => run.running.flatMap((channel) => this.#shards.get(channel)?.owned.length ?? []);
    const all = () => shares().reduce((sum, share) => sum + share, 0) === COUNT;
    const even = () => all() && Math.max(...shares()) - Math.min(...shares()) <= 1;
    assert(await run.settle(120_000, even), `The shards ended spread as ${shares()}`);
    assert.ifError(checkers.X1(byPermit(run.recorder.history({}))));
  }

  #holdPermit(channel: Channel, wait) {
    const { recorder, sim } = this.#run;
    const hold = async ({ token }) => {
      const stopped = recorder.begin(channel, `hold ${this.#holds++}`, token);
      await sleep(channel.clock, sim.random.pick([1, 50, 1500]));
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
