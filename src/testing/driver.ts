import timers from 'node:timers';
import { runInThisContext } from 'node:vm';
import type { Scheduler } from './scheduler.ts';

// Taken now, since a test may replace them with fakes. Jest may have done so already, but only in its own context.
const { setImmediate } = timers;
const nextTick: typeof process.nextTick = runInThisContext('process.nextTick.bind(process)');

/** Now and then the real event loop gets a turn, so that a test's own time-out can fire. */
const STEPS_PER_TURN = 5000;
/** Time passes by itself for this long at most, so that a wait that never ends does not spin for ever. */
const UNATTENDED_MS = 600_000;

/** From within a promise job, a tick comes only when all other promise jobs are done. */
const promisesSettled = () => new Promise<void>((resolve) => nextTick(resolve));

/** Moves virtual time on, and lets the application's promises settle between one task and the next. */
export class Driver {
  readonly #scheduler: Scheduler;
  #running: Promise<unknown> = Promise.resolve();
  #runs = 0;
  #awaited = 0;
  #settled = 0;
  #checking = false;
  #steps = 0;
  #failure: Error | undefined;

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** The run that is under way, and every later one, rejects with this. */
  fail(error: Error): void {
    this.#failure ??= error;
  }

  /** Resolves to true as soon as `done`, or to false at `limit`. Runs take turns. */
  run(limit: number, done: () => unknown): Promise<boolean> {
    this.#runs++;
    const result = this.#running
      .then(() => this.#drive(limit, done))
      .finally(() => {
        this.#runs--;
        this.#checkLater();
      });
    this.#running = result.catch(() => {});
    return result;
  }

  awaited(promise: Promise<unknown>): void {
    const settle = () => {
      this.#awaited--;
      this.#settled++;
    };
    this.#awaited++;
    promise.then(settle, settle);
    this.#checkLater();
  }

  /** If the test has gone idle while something is pending, it is waiting for that. */
  #checkLater(): void {
    if (this.#checking || this.#runs > 0 || this.#awaited === 0) return;
    this.#checking = true;
    setImmediate(async () => {
      const settled = this.#settled;
      const done = () => this.#settled !== settled || this.#runs > 1;
      const idle = this.#runs === 0 && this.#awaited > 0;
      const moved = idle && (await this.run(this.#scheduler.now + UNATTENDED_MS, done));
      this.#checking = false;
      if (moved) this.#checkLater();
    });
  }

  async #drive(limit: number, done: () => unknown): Promise<boolean> {
    for (;;) {
      await promisesSettled();
      if (this.#failure) throw this.#failure;
      if (done()) return true;
      if (!this.#scheduler.step(limit)) break;
      if (++this.#steps % STEPS_PER_TURN === 0) await new Promise((resolve) => setImmediate(resolve));
    }
    this.#scheduler.now = Math.max(this.#scheduler.now, limit);
    return Boolean(done());
  }
}
