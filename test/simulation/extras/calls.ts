// Rpc: a call runs at most once and in its caller's order, gets its own answer, and ends even with no time limit.
import assert from 'node:assert';
import { sleep } from '../../../src/common/wait.ts';
import { type Channel, Rpc } from '../../../src/index.ts';
import { expected } from '../recorder.ts';
import type { Run } from '../run.ts';
import type { Extra } from '../workload.ts';

export class Calls implements Extra {
  readonly #run: Run;
  readonly #rpcs = new Map<Channel, Rpc>();
  /** The caller of each call that has not ended. */
  readonly #pending = new Map<number, Channel>();
  #made = 0;

  constructor(run: Run) {
    this.#run = run;
  }

  start(channel: Channel) {
    const { random } = this.#run.sim;
    const lastFrom = new Map<string, number>();
    const negate = async (number) => {
      await sleep(channel.clock, random.pick([1, 1, 700]));
      return -number;
    };
    return new Promise((_, fail) => {
      const inOrder = (number, { from }) => {
        if (number <= lastFrom.get(from.id)) fail(new Error(`The call ${number} ran twice, or out of order`));
        lastFrom.set(from.id, number);
        return negate(number);
      };
      this.#rpcs.set(channel, new Rpc(channel, 'numbers', { negate, inOrder }));
    });
  }

  async act(channel: Channel) {
    const { random } = this.#run.sim;
    const [rpc, number] = [this.#rpcs.get(channel), ++this.#made];
    const calls = [
      async () => [await rpc.call(random.pick(channel.view.members), 'inOrder', number)],
      async () => [await rpc.submit('negate', number)],
      async () => (await rpc.callAll('negate', number)).filter(({ ok }) => ok).map(({ value }) => value),
    ];
    this.#pending.set(number, channel);
    const answers = random
      .pick(calls)()
      .finally(() => this.#pending.delete(number));
    for (const answer of (await answers.catch(expected('NO_HANDLER'))) ?? []) assert.equal(answer, -number);
  }

  async finish() {
    const run = this.#run;
    const open = () => [...this.#pending].filter(([, caller]) => run.sim.isRunning(caller)).map(([number]) => number);
    assert(await run.settle(60_000, () => open().length === 0), `The calls ${open()} never ended`);
  }
}
