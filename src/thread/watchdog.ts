import type { Cancel, Clock } from '../../protocols/host.ts';
import { BEATS_PER_TIMEOUT } from '../../protocols/settings.ts';
import type { Config } from '../channel/config.ts';

const SHORTEST_TICK_MS = 100;

/**
 * `behind`: it takes turns, but deliveries wait long for it. `blocked`: it has taken no turn for a whole tick.
 * `hung`: nor for `maxBlockedMs`.
 */
export type ApplicationState = 'responsive' | 'behind' | 'blocked' | 'hung';

/** What a watchdog calls. */
export interface WatchdogOutlet {
  probe(): void;
  /** Once for each block. */
  onStall(): void;
  /** The state may have changed. */
  review(): void;
}

/** Finds out, with one probe at a time, whether the application's event loop turns. */
export class Watchdog {
  state: ApplicationState = 'responsive';
  readonly #clock: Clock;
  readonly #tickMs: number;
  readonly #maxBlockedMs: number;
  readonly #outlet: WatchdogOutlet;
  /** Counted in ticks, so that a pause of the whole process adds nothing. Undefined while no probe is out. */
  #waitedMs: number | undefined;
  #cancelTimer: Cancel | undefined;

  constructor(clock: Clock, config: Config, outlet: WatchdogOutlet) {
    this.#clock = clock;
    this.#tickMs = Math.max(SHORTEST_TICK_MS, config.failureTimeoutMs / BEATS_PER_TIMEOUT);
    this.#maxBlockedMs = config.maxBlockedMs;
    this.#outlet = outlet;
    this.#arm();
  }

  /** The application has answered the probe. */
  onAnswer(behindMs: number): void {
    this.#waitedMs = undefined;
    this.state = behindMs >= this.#tickMs ? 'behind' : 'responsive';
    this.#outlet.review();
  }

  /** For good. */
  stop(): void {
    this.#cancelTimer?.();
  }

  #arm(): void {
    this.#cancelTimer = this.#clock.after(this.#tickMs, () => this.#tick());
  }

  #tick(): void {
    this.#arm();
    if (this.#waitedMs === undefined) {
      this.#waitedMs = 0;
      return this.#outlet.probe();
    }
    if (this.#waitedMs === 0) this.#outlet.onStall();
    this.#waitedMs += this.#tickMs;
    this.state = this.#waitedMs >= this.#maxBlockedMs ? 'hung' : 'blocked';
    this.#outlet.review();
  }
}
