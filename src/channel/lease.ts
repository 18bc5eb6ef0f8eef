import { setMaxListeners } from 'node:events';
import type { Cancel, Clock } from '../../protocols/host.ts';
import { CoterieError } from '../common/errors.ts';
import { LeaseCell } from './lease-cell.ts';

/**
 * While it is valid, no primary view without this member can exist. It is extended for as long as all goes well.
 * Once it has ended it never resumes: the channel gets a new one.
 */
export interface Lease {
  /** Reads the clock, so it is right even on the first read after a pause. */
  readonly valid: boolean;
  /** How long it is certain to last. */
  readonly remainingMs: number;
  /** When it ends unless it is extended, or when it ended, on `channel.clock`. */
  readonly endsAt: number;
  /** Fires when the lease ends. */
  readonly signal: AbortSignal;
}

class RunningLease implements Lease {
  readonly controller = new AbortController();
  readonly signal = this.controller.signal;
  readonly cell: LeaseCell;
  readonly #clock: Clock;

  constructor(clock: Clock, cell: LeaseCell) {
    this.#clock = clock;
    this.cell = cell;
    setMaxListeners(0, this.signal);
  }

  get valid(): boolean {
    return this.remainingMs > 0;
  }

  get remainingMs(): number {
    return this.cell.remainingMs(this.#clock.now());
  }

  get endsAt(): number {
    return this.cell.endsAt;
  }
}

/** The application's side of the leases that the stack issues: their objects, signals and timers. */
export class LeaseKeeper {
  readonly #clock: Clock;
  readonly #onChange: (lease: Lease | undefined, lapsed: boolean) => void;
  #lease: RunningLease | undefined;
  #closed = false;
  #cancelTimer: Cancel | undefined;

  constructor(clock: Clock, onChange: (lease: Lease | undefined, lapsed: boolean) => void) {
    this.#clock = clock;
    this.#onChange = onChange;
  }

  get lease(): Lease | undefined {
    return this.#lease?.valid ? this.#lease : undefined;
  }

  /** The stack issues a lease only once the last has ended. This one may have too, while the application was busy. */
  begin(memory: SharedArrayBuffer): void {
    this.#lapse();
    const lease = new RunningLease(this.#clock, new LeaseCell(memory));
    if (this.#closed || !lease.valid) return;
    this.#lease = lease;
    this.#watch(lease);
    this.#onChange(lease, false);
  }

  /** The stack has ended the lease. */
  revoke(why: string): void {
    this.#end(why, false);
  }

  close(): void {
    this.#closed = true;
    this.#end('The channel was closed', false);
  }

  #watch(lease: Lease): void {
    this.#cancelTimer = this.#clock.after(lease.remainingMs, () => (lease.valid ? this.#watch(lease) : this.#lapse()));
  }

  #lapse(): void {
    this.#end('The lease ran out before it could be renewed', true);
  }

  #end(why: string, lapsed: boolean): void {
    const lease = this.#lease;
    if (!lease) return;
    this.#lease = undefined;
    this.#cancelTimer?.();
    lease.cell.end(this.#clock.now());
    lease.controller.abort(new CoterieError('LEASE_LOST', why));
    this.#onChange(undefined, lapsed);
  }
}
