import type { Clock } from '../../protocols/host.ts';

/** A clock whose timers can be held back, as those of a paused process are. Its time runs on. */
export class PausableClock implements Clock {
  readonly now: Clock['now'];
  readonly wallMs: Clock['wallMs'];
  readonly #clock: Clock;
  #due: Set<() => void> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.now = () => clock.now();
    this.wallMs = () => clock.wallMs();
  }

  /** True from `pause` until `resume`. */
  get paused(): boolean {
    return this.#due !== undefined;
  }

  readonly after: Clock['after'] = (delayMs, callback) => {
    let cancelled = false;
    const fire = () => {
      if (this.#due) this.#due.add(fire);
      else if (!cancelled) callback();
    };
    const cancel = this.#clock.after(delayMs, fire);
    return () => {
      cancelled = true;
      cancel();
    };
  };

  /** Holds back every timer that falls due. */
  pause(): void {
    this.#due ??= new Set();
  }

  /** Runs those timers, in the order in which they fell due. */
  resume(): void {
    const due = this.#due ?? [];
    this.#due = undefined;
    for (const fire of due) fire();
  }
}
