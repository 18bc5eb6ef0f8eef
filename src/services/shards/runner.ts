import type { Lease } from '../../channel/lease.ts';
import { Pacer } from '../../channel/pacer.ts';
import type { CoterieError } from '../../common/errors.ts';
import type { Term } from '../../common/term.ts';
import { sleep } from '../../common/wait.ts';
import type { Observer } from '../observer.ts';
import { backOffMs, RunningTerm } from '../seat/running-term.ts';
import type { AnyChannel } from '../service.ts';

/** What runs for each shard. A shard is a number from 0 to `count - 1`. */
export interface ShardLifecycle {
  /** Returns once the shard is set up. If it throws, it is tried again after a pause. */
  start?: ((shard: number, term: Term) => unknown) | undefined;
  /** Runs after the term's signal has fired: once for each `start`, even one that threw, and never beside it. */
  stop?: ((shard: number) => unknown) | undefined;
}

/** What a `Runner` is made from. */
export interface RunnerSetup {
  readonly channel: AnyChannel;
  readonly name: string;
  readonly service: ShardLifecycle;
  /** It is woken when a shard has started, stopped or failed. */
  readonly observer: Observer;
  readonly closing: AbortSignal;
}

/** One term of one shard, from when it is due to start until it has stopped. */
export interface Run {
  readonly token: number;
  running?: RunningTerm;
  /** It was told to end. */
  ending?: true;
}

/** Starts and stops one provider's shards, a few in each turn of the event loop. */
export class Runner {
  /** By shard. */
  readonly runs = new Map<number, Run>();
  /** The shards whose last `start` threw. */
  readonly failures = new Map<number, { count: number; error: unknown; backingOff: boolean }>();
  readonly #setup: RunnerSetup;

  constructor(setup: RunnerSetup) {
    this.#setup = setup;
  }

  /** The shard's term, while it may act. It reads the clock. */
  termOf(shard: number): Term | undefined {
    const running = this.runs.get(shard)?.running;
    return running?.active ? running.term : undefined;
  }

  /** Starts a term soon, unless by then it is no longer `wanted`. */
  start(shard: number, token: number, lease: Lease, wanted: () => boolean): void {
    const { channel, observer, closing } = this.#setup;
    const run: Run = { token };
    this.runs.set(shard, run);
    Pacer.of(channel).add(async () => {
      if (!run.ending && lease.valid && !closing.aborted && wanted()) await this.#serve(shard, run, lease);
      this.runs.delete(shard);
      observer.wake();
    });
  }

  /** Fires the term's signal soon. */
  end(run: Run, reason: CoterieError): void {
    run.ending = true;
    Pacer.of(this.#setup.channel).add(() => run.running?.end(reason));
  }

  async #serve(shard: number, run: Run, lease: Lease): Promise<void> {
    const { channel, name, service, observer, closing } = this.#setup;
    const running = new RunningTerm(channel, `shard ${shard} of ${name}`, run.token, lease, closing);
    run.running = running;
    const stopped = running.run({ start: (term) => service.start?.(shard, term), stop: () => service.stop?.(shard) });
    observer.wake();
    await running.started;
    if (running.failure) void this.#backOff(shard, running.failure.error);
    else if (this.failures.delete(shard)) observer.wake();
    await stopped;
  }

  async #backOff(shard: number, error: unknown): Promise<void> {
    const { channel, observer, closing } = this.#setup;
    const failure = { count: (this.failures.get(shard)?.count ?? 0) + 1, error, backingOff: true };
    this.failures.set(shard, failure);
    await sleep(channel.clock, backOffMs(failure.count), closing);
    failure.backingOff = false;
    observer.wake();
  }
}
