import { guarded } from '../common/emitter.ts';
import type { Channel } from './channel.ts';

/** A step takes up to 200 microseconds. Steps are counted, not timed, so that a simulation repeats exactly. */
const STEPS_PER_TURN = 64;

type Owner = Pick<Channel, 'clock' | 'logger'>;

const pacers = new WeakMap<Owner, Pacer>();

/** Runs the steps of a channel's services soon, and lets the event loop turn when there are many. */
export class Pacer {
  readonly #channel: Owner;
  readonly #due = new Set<() => void>();
  #allowance = STEPS_PER_TURN;
  #scheduled = false;

  /** The one that all services of this channel share. */
  static of(channel: Owner): Pacer {
    const pacer = pacers.get(channel) ?? new Pacer(channel);
    pacers.set(channel, pacer);
    return pacer;
  }

  private constructor(channel: Owner) {
    this.#channel = channel;
  }

  /** Runs `step` once, however often it is added before then. */
  add(step: () => void): void {
    this.#due.add(step);
    if (this.#scheduled) return;
    this.#scheduled = true;
    // Not `queueMicrotask`, which a user's fake timers may replace.
    void Promise.resolve().then(() => this.#run());
  }

  /** Resolves as a step, for work that is written with `await`. */
  turn(): Promise<void> {
    return new Promise((resolve) => this.add(resolve));
  }

  #run(): void {
    const { clock, logger } = this.#channel;
    for (const step of this.#due) {
      // The allowance outlasts this call, since steps that add steps through promises would never let the loop turn.
      if (this.#allowance-- === 0) {
        this.#allowance = STEPS_PER_TURN;
        return void clock.after(0, () => this.#run());
      }
      this.#due.delete(step);
      guarded(logger, 'A service', step);
    }
    this.#scheduled = false;
  }
}
