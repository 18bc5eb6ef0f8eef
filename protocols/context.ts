import type { Cancel, Host } from './host.ts';
import { BEATS_PER_TIMEOUT, type Settings } from './settings.ts';
import type { Member } from './view.ts';

export type DropReason = 'malformed' | 'version' | 'cluster' | 'secret' | 'replayed' | 'reflected' | 'misaddressed';

export interface Counters {
  packetsSent: number;
  packetsReceived: number;
  retransmissions: number;
  stalls: number;
  viewChanges: number;
  dropped: Record<DropReason, number>;
}

export function zeroCounters(): Counters {
  const dropped = { malformed: 0, version: 0, cluster: 0, secret: 0, replayed: 0, reflected: 0, misaddressed: 0 };
  return { packetsSent: 0, packetsReceived: 0, retransmissions: 0, stalls: 0, viewChanges: 0, dropped };
}

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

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
  readonly log: Log;
  readonly counters: Counters;
  /** No layer is in mid-step, so user code may run. */
  onSettled(): void;
  /** A layer threw. The stack has stopped, since its state can no longer be trusted. */
  onFailure(error: unknown): void;
  /** The stack has stopped for this reason too. */
  onHungDisk(): void;
}

const WARNING_INTERVAL_MS = 60_000;
/** It is counted off in checks, so that a pause of the whole process does not use it up. */
export const HUNG_DISK_MS = 15_000;
const DISK_CHECK_MS = 1000;

/**
 * What the layers of one stack share. It runs them in turns: an event from outside, then the jobs that the event
 * left behind, then the packets that all of those wrote.
 */
export class Context {
  readonly self: Member;
  readonly settings: Settings;
  readonly host: Host;
  readonly log: Log;
  readonly counters: Counters;
  readonly timeoutMs: number;
  readonly beatMs: number;
  readonly startedAt: number;
  readonly bornMs: number;

  private readonly environment: Environment;
  private readonly timers = new Set<Cancel>();
  private readonly warnedAt = new Map<string, number>();
  private readonly jobs: (() => void)[] = [];
  private readonly lastJobs: (() => void)[] = [];
  private readonly disk = { waiting: 0, checks: 0 };
  private readonly diskCheck = this.timer(() => this.checkDisk());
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
  }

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

  /** Calls from the application come outside a turn, so that many of them can share one. */
  requestTurn(): void {
    if (this.busy || this.deferred) return;
    this.deferred = true;
    this.host.defer(() => {
      this.deferred = false;
      this.turn(() => {});
    });
  }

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

  /** Runs `step` once all that was written to the journal is durable. */
  whenSynced(step: () => void): void {
    if (!this.host.journal) return step();
    if (this.disk.waiting++ === 0) this.diskCheck.set(DISK_CHECK_MS);
    this.host.journal.whenSynced(() => {
      this.disk.checks = 0;
      if (--this.disk.waiting === 0) this.diskCheck.cancel();
      this.turn(step);
    });
  }

  /** A voter whose disk hangs still answers heartbeats, and would hold up every commit. It has to stop. */
  private checkDisk(): void {
    if (++this.disk.checks < HUNG_DISK_MS / DISK_CHECK_MS) return this.diskCheck.set(DISK_CHECK_MS);
    this.stop();
    this.environment.onHungDisk();
  }

  /** For trouble that others can cause at any rate. `message` must be one of a fixed few. */
  warnRarely(fields: object, message: string): void {
    const now = this.now();
    if (now < (this.warnedAt.get(message) ?? -Infinity) + WARNING_INTERVAL_MS) return;
    this.warnedAt.set(message, now);
    this.log.warn(fields, message);
  }

  stop(): void {
    this.stopped = true;
    for (const cancel of this.timers) cancel();
  }

  fail(error: unknown): void {
    this.stop();
    this.environment.onFailure(error);
  }
}
