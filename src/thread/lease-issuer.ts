import type { Clock } from '../../protocols/host.ts';
import { LeaseCell } from '../channel/lease-cell.ts';

/** What an issuer tells the application. */
export interface LeaseOutlet {
  onIssued(cell: LeaseCell): void;
  onRevoked(why: string): void;
}

/**
 * Turns the stack's deadlines into leases. It does so on the stack's side, where no deadline is missed: after any gap
 * comes a new lease, which reaches the application behind the changes to the registry that it has missed.
 */
export class LeaseIssuer {
  readonly #clock: Clock;
  readonly #outlet: LeaseOutlet;
  #cell: LeaseCell | undefined;
  #until = -Infinity;
  #registryCurrent = false;
  #withheld = false;

  constructor(clock: Clock, outlet: LeaseOutlet) {
    this.#clock = clock;
    this.#outlet = outlet;
  }

  /** This member may act until then. */
  setDeadline(until: number): void {
    if (until < this.#until) this.#revoke('The view that held the lease is no longer primary');
    else if (!this.#cell?.extend(this.#clock.now(), until)) this.#cell = undefined;
    this.#until = until;
    this.#issue();
  }

  /** A new lease waits until the registry shows what this member has missed, such as the loss of its own entries. */
  setRegistryCurrent(current: boolean): void {
    this.#registryCurrent = current;
    this.#issue();
  }

  /** Ends the lease, and issues none until `resume`. */
  withhold(why: string): void {
    this.#withheld = true;
    this.#revoke(why);
  }

  /** The next deadline brings a new lease. */
  resume(): void {
    this.#withheld = false;
  }

  #issue(): void {
    if (this.#cell || this.#withheld || !this.#registryCurrent || this.#clock.now() >= this.#until) return;
    this.#cell = LeaseCell.until(this.#until);
    this.#outlet.onIssued(this.#cell);
  }

  #revoke(why: string): void {
    const [cell, now] = [this.#cell, this.#clock.now()];
    this.#cell = undefined;
    // One that has run out is the application's to report.
    if (!cell?.remainingMs(now)) return;
    cell.end(now);
    this.#outlet.onRevoked(why);
  }
}
