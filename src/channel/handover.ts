import { Queue } from '../../protocols/queue.ts';
import { type Delivery, REPORT_WEIGHT, weightOf } from './boundary.ts';
import type { Platform } from './platform.ts';

/** The event loop gets a turn after this much work. */
const SLICE_MS = 5;
/** The least that a step counts for. It stands for the promise jobs that the step leaves, which run unmeasured. */
const STEP_MS = 0.005;

/** Handles a delivery. If it returns an iterator, each of its steps may be in another turn. */
export type Handle = (delivery: Delivery) => Iterator<void> | void;

/** Hands deliveries to the application in order, and in short slices. */
export class Handover {
  readonly #platform: Platform;
  readonly #handle: Handle;
  readonly #report: (weight: number) => void;
  #queue = new Queue<{ readonly deliveries: readonly Delivery[]; readonly arrivedAt: number; next: number }>();
  #steps: Iterator<void> | void = undefined;
  #unreported = 0;
  #spentMs = 0;
  #running = false;

  /** `report` gets the weight of what has been handed over. */
  constructor(platform: Platform, handle: Handle, report: (weight: number) => void) {
    this.#platform = platform;
    this.#handle = handle;
    this.#report = report;
  }

  /** How long the oldest delivery has waited. */
  get behindMs(): number {
    const oldest = this.#queue.at(0);
    return oldest ? this.#platform.clock.now() - oldest.arrivedAt : 0;
  }

  /** Starts at once, unless earlier ones still wait. */
  add(deliveries: readonly Delivery[]): void {
    this.#queue.push({ deliveries, arrivedAt: this.#platform.clock.now(), next: 0 });
    if (!this.#running) this.#run();
  }

  /** Drops what waits. */
  clear(): void {
    this.#queue = new Queue();
    this.#steps = undefined;
  }

  #run(): void {
    const platform = this.#platform;
    this.#running = true;
    for (let before = platform.stopwatch(); this.#steps || this.#queue.length > 0; ) {
      // The count outlasts this call, since many batches may arrive in one turn.
      if (this.#spentMs >= SLICE_MS) {
        this.#spentMs = 0;
        return platform.defer(() => this.#run());
      }
      try {
        this.#step();
      } catch (error) {
        // The process may survive an uncaught error, and the channel must go on then.
        platform.defer(() => this.#run());
        throw error;
      }
      const after = platform.stopwatch();
      this.#spentMs += Math.max(STEP_MS, after - before);
      before = after;
    }
    this.#running = false;
  }

  #step(): void {
    const batch = this.#queue.at(0);
    if (!this.#steps && batch) {
      const delivery = batch.deliveries[batch.next++] as Delivery;
      if (batch.next === batch.deliveries.length) this.#queue.shift();
      this.#unreported += weightOf(delivery);
      this.#steps = this.#handle(delivery);
    }
    if (this.#steps?.next().done) this.#steps = undefined;
    if (this.#unreported < REPORT_WEIGHT) return;
    const weight = this.#unreported;
    this.#unreported = 0;
    this.#report(weight);
  }
}
