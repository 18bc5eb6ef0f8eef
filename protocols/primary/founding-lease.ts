import type { Context, Timer } from '../context.ts';
import type { Arbiter } from '../host.ts';
import type { View } from '../view.ts';
import { CLOCK_DRIFT } from './backings.ts';
import type { Founding } from './messages.ts';
import { claimFor, holdMs, isBlank, RENEWALS_PER_LEASE, readRegister, releaseOf } from './register.ts';

/** The coordinator renews. This many of the oldest members step in, one after another, if it does not. */
const RENEWERS = 3;

/** A revision of the register, and how long others wait on it. */
interface Known {
  readonly revision: string;
  readonly waitMs: number;
}

export interface FoundingLeaseListener {
  /** Whether this member has a lease in its view. One that is cut off must let the founding's lease lapse. */
  mayRenew(): boolean;
  onChange(): void;
  onDeposed(): void;
}

/**
 * The arbiter's lease, which belongs to a founding. Members tell each other how long it lasts, so a failover within
 * the founding needs no call to the arbiter. With no arbiter it never ends.
 */
export class FoundingLease {
  /** Until then, no other founding can act. */
  until: number;
  /** The last founding that this member found to have lost the lease. */
  deposed: string | undefined;
  private readonly context: Context;
  private readonly listener: FoundingLeaseListener;
  private readonly timer: Timer;
  private founding: Founding | undefined;
  private view: View | undefined;
  private rank = -1;
  /** What this member last wrote or read, if that was its own founding's. */
  private known: Known | undefined;
  private renewingSince = -Infinity;

  constructor(context: Context, listener: FoundingLeaseListener) {
    this.context = context;
    this.listener = listener;
    this.until = context.host.arbiter ? -Infinity : Infinity;
    this.timer = context.timer(() => this.tick());
  }

  /** How long it lasts from this reading of our clock, for a frame to another member. */
  remainingFrom(time: number): number | undefined {
    return Number.isFinite(this.until) ? this.until - time : undefined;
  }

  /** `takenUntil` is for the member that took the lease for a new founding. */
  install(view: View, founding: Founding | undefined, takenUntil = -Infinity): void {
    const { host, self } = this.context;
    if (!host.arbiter) return;
    this.view = view;
    this.rank = founding ? view.members.slice(0, RENEWERS).findIndex(({ id }) => id === self.id) : -1;
    if (founding && founding.id !== this.founding?.id) {
      this.founding = founding;
      this.until = takenUntil;
      this.known = undefined;
    }
    // It was deposed after its report, so the ballot went on in a founding that can never act again.
    if (founding && founding.id === this.deposed) this.listener.onDeposed();
    this.schedule();
  }

  /** Another member said, some time after `askedAt` by our clock, that it lasts `forMs` more. */
  hear(askedAt: number, forMs: number | undefined): void {
    if (forMs !== undefined) this.extend(askedAt + forMs * (1 - CLOCK_DRIFT));
  }

  depose(founding: string): void {
    if (founding !== this.founding?.id || founding === this.deposed) return;
    this.deposed = founding;
    this.until = -Infinity;
    this.timer.cancel();
    this.listener.onChange();
    this.listener.onDeposed();
  }

  stop(): void {
    this.rank = -1;
    this.timer.cancel();
  }

  /** For the last member of the founding `ending`, so that the next need not wait. Its last view may be of another. */
  release(ending: string | undefined, done: () => void): void {
    const { context, founding } = this;
    const { arbiter } = context.host;
    if (!arbiter || !founding || founding.id !== ending) return done();
    arbiter.read((error, held) => {
      if (error || held?.claim.founding !== founding.id) return context.turn(done);
      // A renewal of our own may have been on its way.
      arbiter.swap(held.revision, releaseOf(founding), (failure, revision) =>
        context.turn(() => (failure || revision !== undefined ? done() : this.release(ending, done))),
      );
    });
  }

  private extend(until: number): void {
    if (until <= this.until || this.deposed === this.founding?.id) return;
    this.until = until;
    this.listener.onChange();
    this.schedule();
  }

  private get dueAt(): number {
    const { settings, timeoutMs, beatMs } = this.context;
    const ageMs = settings.arbiterLeaseMs / RENEWALS_PER_LEASE + this.rank * timeoutMs;
    // A call that hangs does not hold up the next for long.
    return Math.max(this.until - holdMs(settings) + ageMs, this.renewingSince + beatMs);
  }

  private schedule(): void {
    if (this.rank < 0 || this.deposed === this.founding?.id) this.timer.cancel();
    else this.timer.set(Math.max(0, this.dueAt - this.context.now()));
  }

  private tick(): void {
    const { context, founding } = this;
    const { arbiter } = context.host;
    if (!arbiter || !founding) return;
    if (!this.listener.mayRenew()) return this.timer.set(context.beatMs / 4);
    this.renewingSince = context.now();
    this.schedule();
    if (this.known) this.write(arbiter, founding, this.known);
    else this.readThenWrite(arbiter, founding);
  }

  private readThenWrite(arbiter: Arbiter, founding: Founding): void {
    readRegister(this.context, arbiter, (error, held) => {
      if (error) return this.warn(error);
      if (founding !== this.founding || this.rank < 0) return;
      const { revision, claim } = held;
      // The register may have been deleted. While our lease lasts, no other founding can have held it since.
      const ours = claim.founding === founding.id || (isBlank(claim) && this.context.now() < this.until);
      if (ours) this.write(arbiter, founding, { revision, waitMs: claim.waitMs }, false);
      else this.depose(founding.id);
    });
  }

  private write(arbiter: Arbiter, founding: Founding, over: Known, again = true): void {
    const { context } = this;
    const sentAt = context.now();
    // Another member may have renewed it with a longer `arbiterLeaseMs`.
    const claim = claimFor(context.settings, founding, this.view?.members ?? [], over.waitMs);
    arbiter.swap(
      over.revision,
      claim,
      context.inTurn((error, revision) => {
        if (error) return this.warn(error);
        if (founding !== this.founding) return;
        this.known = revision === undefined ? undefined : { revision, waitMs: claim.waitMs };
        if (revision !== undefined) this.extend(sentAt + holdMs(context.settings));
        else if (again) this.readThenWrite(arbiter, founding);
      }),
    );
  }

  private warn(err: Error): void {
    this.context.warnRarely({ err }, "The arbiter's lease could not be renewed. The cluster stops if this lasts");
  }
}
