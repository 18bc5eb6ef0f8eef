import { setMaxListeners } from 'node:events';
import type { Cancel, Clock } from '../../protocols/host.ts';
import { CoterieError } from '../common/errors.ts';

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
  readonly signal: AbortSignal;
}

class RunningLease implements Lease {
  endsAt: number;
  readonly controller = new AbortController();
  readonly signal = this.controller.signal;
  readonly #clock: Clock;

  constructor(clock: Clock, endsAt: number) {
    this.#clock = clock;
    this.endsAt = endsAt;
    setMaxListeners(0, this.signal);
  }

  get valid(): boolean {
    return this.remainingMs > 0;
  }

  get remainingMs(): number {
    return Math.max(0, this.endsAt - this.#clock.now());
  }
}

/** Turns the stack's deadlines into leases. */
export class LeaseKeeper {
  readonly #clock: Clock;
  readonly #onChange: (lease: Lease | undefined, lapsed: boolean) => void;
  #lease: RunningLease | undefined;
  #until = -Infinity;
  #registryCurrent = false;
  #closed = false;
  #cancelTimer: Cancel | undefined;

  constructor(clock: Clock, onChange: (lease: Lease | undefined, lapsed: boolean) => void) {
    this.#clock = clock;
    this.#onChange = onChange;
  }

  get lease(): Lease | undefined {
    return this.#lease?.valid ? this.#lease : undefined;
  }

  setDeadline(until: number): void {
    if (this.#closed) return;
    this.#until = until;
    const lease = this.#lease;
    if (lease && !lease.valid) this.#lapse();
    else if (lease && until < lease.endsAt) this.#end('The view that held the lease is no longer primary', false);
    else if (lease) lease.endsAt = until;
    this.#begin();
  }

  /** A new lease waits until the registry shows what this member has missed, such as the loss of its own entries. */
  setRegistryCurrent(current: boolean): void {
    this.#registryCurrent = current;
    this.#begin();
  }

  close(): void {
    this.#closed = true;
    this.#until = -Infinity;
    this.#end('The channel was closed', false);
  }

  #begin(): void {
    if (this.#lease || !this.#registryCurrent || this.#clock.now() >= this.#until) return;
    const lease = new RunningLease(this.#clock, this.#until);
    this.#lease = lease;
    this.#watch(lease);
    this.#onChange(lease, false);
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
    lease.endsAt = Math.min(lease.endsAt, this.#clock.now());
    lease.controller.abort(new CoterieError('LEASE_LOST', why));
    this.#onChange(undefined, lapsed);
  }
}
