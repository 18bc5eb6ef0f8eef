// A processor on a ClusterStore: every message that was stored is handled.
import assert from 'node:assert';
import { sleep } from '../../../src/common/wait.ts';
import { type Channel, ClusterStore, MessageProcessor } from '../../../src/index.ts';
import type { Run } from '../run.ts';
import type { Extra } from '../workload.ts';

export class Processing implements Extra {
  readonly #run: Run;
  readonly #members = new Map();
  /** The founding in which each message was stored. */
  readonly #stored = new Map<number, string>();
  readonly #handled = new Set<number>();
  #made = 0;

  constructor(run: Run) {
    this.#run = run;
  }

  start(channel: Channel) {
    const { random } = this.#run.sim;
    const handler = async (number, { signal }) => {
      await sleep(channel.clock, random.pick([1, 1, 800]), signal);
      if (signal.aborted || random.chance(0.2)) throw new Error('This attempt fails');
      this.#handled.add(number);
    };
    const store = new ClusterStore(channel, 'orders', { volatile: !channel.durable });
    const processor = new MessageProcessor(channel, 'orders', {
      store,
      handler,
      maxAttempts: Infinity,
      retryDelayMs: 100,
    });
    this.#members.set(channel, { store, processor });
    return undefined;
  }

  async act(channel: Channel, wait) {
    const { random } = this.#run.sim;
    const { store, processor } = this.#members.get(channel);
    if (random.chance(0.2)) return processor.setTasks(random.pick([1, 2, 4]), wait);
    const number = ++this.#made;
    await store.put(number, wait);
    this.#stored.set(number, channel.status().founding);
  }

  async finish() {
    const run = this.#run;
    const { founding } = run.running[0].status();
    const kept = (number) => run.deployment.durable || this.#stored.get(number) === founding;
    const waiting = () => [...this.#stored.keys()].filter((number) => kept(number) && !this.#handled.has(number));
    assert(await run.settle(60_000, () => waiting().length === 0), `The messages ${waiting()} were never handled`);
  }
}
