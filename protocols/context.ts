import type { Counters } from './counters.ts';
import type { Cancel, Host } from './host.ts';
import { type Logger, type LogMethod, rareWarnings } from './log.ts';
import { BEATS_PER_TIMEOUT, type Settings } from './settings.ts';
import { syncWaiter, type WhenSynced } from './sync.ts';
import type { Member } from './view.ts';

export interface Timer {
  readonly armed: boolean;
  /** Replaces any earlier setting. */
  set(delayMs: number): void;
  cancel(): void;
}

export interface Environment {
  readonly self: Member;
  readonly settings: Settings;
  readonly host: Host;
  readonly log: Logger;
  readonly counters: Counters;
  /** No layer is in mid-step, so user code may run. */
  onSettled(): void;
  /** A layer threw. The stack has stopped, since its state can no longer be trusted. */
  onFailure(error: unknown): void;
  /** The stack has stopped for this reason too. */
  onHungDisk(): void;
}

/**
 * What the layers of one stack share. It runs them in turns: an event from outside, then the jobs that the event
 * left behind, then the packets that all of those wrote.
 */
export class Context {
  /** This member. */
  readonly self: Member;
  /** The channel's options, as the layers read them. */
  readonly settings: Settings;
  /** The clock, randomness, network and storage: real, or simulated. */
  readonly host: Host;
  /** The channel's log. */
  readonly log: Logger;
  /** The totals that layers add to, and `channel.status()` shows. */
  readonly counters: Counters;
  /** The channel's `failureTimeoutMs`. */
  readonly timeoutMs: number;
  /** The time between heartbeats. */
  readonly beatMs: number;
  /** When the stack was made, on the monotonic clock. */
  readonly startedAt: number;
  /** When the stack was made, on the wall clock. */
  readonly bornMs: number;
  /** Logs a warning that could come with every packet, and holds back its repeats. */
  readonly warnRarely: LogMethod;
  /** Runs a step once all that was written to the journal is durable. */
  readonly whenSynced: WhenSynced;

  /** A packet has come since the application last called. */
  heard = false;

  private readonly environment: Environment;
  private readonly timers = new Set<Cancel>();
  private readonly jobs: (() => void)[] = [];
  private readonly lastJobs: (() => void)[] = [];
  private busy = false;
  private deferred = false;
  private stopped = false;

  constructor(environment: Environment) {
    this.environment = environment;
    this.self = environment.self;
    this.settings = environment.settings;
    this.host = environment.host;
    this.log = environment.log;
    this.counters = environment.counters;
    this.timeoutMs = this.settings.failureTimeoutMs;
    this.beatMs = this.timeoutMs / BEATS_PER_TIMEOUT;
    this.startedAt = this.now();
    this.bornMs = this.host.clock.wallMs();
    this.warnRarely = rareWarnings(this.log, this.host.clock);
    this.whenSynced = syncWaiter(this, () => {
      this.stop();
      environment.onHungDisk();
    });
  }

  /** Monotonic milliseconds. */
  now(): number {
    return this.host.clock.now();
  }

  /** Runs `step` as a turn. Every callback from the host goes through here. */
  turn(step: () => void): void {
    if (this.stopped) return;
    if (this.busy) return step();
    this.busy = true;
    try {
      step();
      while (this.jobs.length > 0 || this.lastJobs.length > 0) (this.jobs.shift() ?? this.lastJobs.shift())?.();
    } catch (error) {
      this.fail(error);
    }
    this.busy = false;
    this.environment.onSettled();
  }

  /** Wraps the callback of a call to the host, so that it runs as a turn. */
  inTurn<Args extends unknown[]>(callback: (...args: Args) => void): (...args: Args) => void {
    return (...args) => this.turn(() => callback(...args));
  }

  /** Returns a trigger that runs `work` once, later in this turn, however often it is pulled. */
  job(work: () => void, when: 'soon' | 'last' = 'soon'): () => void {
    let queued = false;
    const run = () => {
      queued = false;
      work();
    };
    return () => {
      if (queued) return;
      queued = true;
      (when === 'soon' ? this.jobs : this.lastJobs).push(run);
      this.requestTurn();
    };
  }

  /**
   * Calls from the application come outside a turn, so that many of them can share one. The first after a packet is
   * likely its answer, and is prompt. If all were, a lone member's awaited calls would starve the event loop.
   */
  requestTurn(): void {
    if (this.busy || this.deferred) return;
    this.deferred = true;
    this.host.defer(() => {
      this.deferred = false;
      this.turn(() => {});
    }, this.heard);
    this.heard = false;
  }

  /** Makes a timer, not yet set, that runs `onTime` as a turn. */
  timer(onTime: () => void): Timer {
    let disarm: Cancel | undefined;
    const timer = {
      armed: false,
      set: (delayMs: number) => {
        timer.cancel();
        if (this.stopped) return;
        timer.armed = true;
        disarm = this.host.clock.after(delayMs, fire);
        this.timers.add(timer.cancel);
      },
      cancel: () => {
        if (!timer.armed) return;
        timer.armed = false;
        disarm?.();
        this.timers.delete(timer.cancel);
      },
    };
    const fire = () => {
      timer.cancel();
      this.turn(onTime);
    };
    return timer;
  }

  /** Cancels every timer, and runs no more turns. */
  stop(): void {
    this.stopped = true;
    for (const cancel of this.timers) cancel();
  }

  /** Stops the stack, and closes the channel because of this error. */
  fail(error: unknown): void {
    this.stop();
    this.environment.onFailure(error);
  }
}
