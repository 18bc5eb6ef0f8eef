/**
 * The two sides of the lease. Each measures on its own monotonic clock, in beats of a twentieth of `leaseMs`:
 *
 *      0   the master sends a renewal, which gives the row a new version
 *      1   it would send the next; an outage starts here at the latest
 *     21   an outage shorter than the lease is over, and the master tries a last time
 *     22   its term ends
 *     23   the earliest that a standby, counting from when it saw that version, takes over
 */
import type { Cancel } from '../../protocols/host.ts';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import type { Term } from '../common/term.ts';
import type { Row } from './table.ts';

const BEATS_PER_LEASE = 20;
const LAST_TRY_BEATS = 21;
const TERM_BEATS = 22;
const TAKEOVER_BEATS = 23;

export const beatMs = (leaseMs: number) => leaseMs / BEATS_PER_LEASE;

/** The master's side: a term that ends by itself unless it is extended. */
export class Lease {
  readonly term: Term;
  readonly #ending = new AbortController();
  readonly #leaseMs: number;
  #sentAt: number;
  #cancelTimer: Cancel | undefined;

  constructor(token: number, leaseMs: number, sentAt: number) {
    this.term = Object.freeze({ token, signal: this.#ending.signal });
    this.#leaseMs = leaseMs;
    this.#sentAt = sentAt;
    this.#watch();
  }

  /** Reads the clock, and ends a term that has run out before its timer could fire, as after a pause. */
  remainingMs(): number {
    const remainingMs = this.#until(TERM_BEATS);
    if (remainingMs <= 0) this.lose('the database did not confirm it in time');
    return this.term.signal.aborted ? 0 : remainingMs;
  }

  /** How long a renewal may take. One that hangs must make way for the last try, which may be wanted `earlyMs` sooner. */
  patienceMs(earlyMs: number): number {
    const untilLastTryMs = this.#until(LAST_TRY_BEATS) - earlyMs;
    return Math.min(this.#leaseMs / 2, untilLastTryMs > 0 ? untilLastTryMs : Infinity);
  }

  /** Returns false if the confirmation comes after the deadline. A term that has ended stays ended either way. */
  extend(sentAt: number): boolean {
    if (this.#until(TERM_BEATS) <= 0) return false;
    this.#sentAt = sentAt;
    return true;
  }

  lose(why: string): void {
    if (!this.term.signal.aborted) this.end(new CoterieError('LOCK_LOST', `The lock is lost: ${why}`));
  }

  end(reason: CoterieError): void {
    this.#cancelTimer?.();
    this.#ending.abort(reason);
  }

  #until(beats: number): number {
    return this.#sentAt + beats * beatMs(this.#leaseMs) - systemClock.now();
  }

  #watch(): void {
    const remainingMs = this.remainingMs();
    if (remainingMs > 0) this.#cancelTimer = systemClock.after(remainingMs, () => this.#watch());
  }
}

/** The standby's side: what it has seen of the row, and from when the lock may be taken. */
export class Vigil {
  highestToken = 0;
  readonly #ownLeaseMs: number;
  /** From the last sealed row, so that it outlives an edit or the loss of the row. */
  #masterLeaseMs = 0;
  #version: string | undefined;
  #seenAt = 0;

  constructor(leaseMs: number) {
    this.#ownLeaseMs = leaseMs;
  }

  /** Returns how much longer the row must stay as it is. */
  observe(row: Row): number {
    const now = systemClock.now();
    if (row.version !== this.#version) {
      this.#version = row.version;
      this.#seenAt = now;
    }
    if (row.token > this.highestToken) this.highestToken = row.token;
    if (row.sealed && row.holder === null) return 0;
    if (row.sealed) this.#masterLeaseMs = row.leaseMs;
    const leaseMs = Math.max(this.#ownLeaseMs, this.#masterLeaseMs, row.leaseMs);
    return Math.max(0, this.#seenAt + TAKEOVER_BEATS * beatMs(leaseMs) - now);
  }
}

/** Whether the row shows a master at work. `earlier` is what it was at a look a moment ago. */
export function showsMaster(row: Row, earlier: Row | undefined): boolean {
  return row.holder !== null && (row.renewedLately || (earlier !== undefined && earlier.version !== row.version));
}
