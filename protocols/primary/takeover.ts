import type { Context } from '../context.ts';
import type { Arbiter, Claim, Reply } from '../host.ts';
import type { Peer } from '../view.ts';
import { CLOCK_DRIFT } from './backings.ts';
import { type Founding, type Refusal, refusal } from './messages.ts';
import { claimFor, type Held, holdMs, isBlank, readRegister, releaseOf } from './register.ts';
import type { Replicator } from './replicator.ts';
import { processesAt } from './rules.ts';

export interface Bid {
  /** The founding to take the lease for, unless an earlier bid has it already. */
  readonly founding: Founding;
  readonly members: readonly Peer[];
  /** No process of an earlier founding can run outside this ballot, so its lease need not lapse first. */
  readonly exclusive: boolean;
  /** No member has been primary, and the arbiter is no folder, whose lease and state are easily deleted together. */
  readonly first: boolean;
  /** Whether it is exclusive still. A process may have started, and taken the lease, before the register was read. */
  confirm(reply: (exclusive: boolean) => void): void;
}

/** A lease that was taken for a founding that has not been installed yet. */
interface Taken {
  founding: Founding;
  revision: string;
  until: number;
  /** When the lease that it replaced would have lapsed. */
  readonly clearAt: number;
  restored: boolean;
  /** Members may have taken a log under its id. Another try may choose another log, and so needs a new id. */
  attempted: boolean;
}

/** The founding that now holds the lease and the storage, or why none does. `lapsing` if only time is lacking. */
export type BidResult = { readonly founding: Founding } | { readonly refusal: Refusal; readonly lapsing: boolean };

export const ASKING_ARBITER = refusal(
  'arbiter',
  'The arbiter has not answered yet, or the stored state is being loaded.',
  'If this lasts, check that the arbiter can be reached.',
);

/** How a view that cannot go on in a founding gets to begin one: it waits for the arbiter's lease to lapse, and takes it. */
export class Takeover {
  private readonly context: Context;
  private readonly arbiter: Arbiter;
  private readonly replicator: Replicator;
  private taken: Taken | undefined;
  /** Since when the register has been seen at this revision. */
  private seen: { revision: string; at: number } | undefined;
  private busy = false;
  /** The running bid was made before `end`, so what it takes is given up. */
  private withdrawn = false;
  private next: (() => void) | undefined;

  constructor(context: Context, arbiter: Arbiter, replicator: Replicator) {
    this.context = context;
    this.arbiter = arbiter;
    this.replicator = replicator;
  }

  /** One bid runs at a time. Of those that wait, only the last is made. */
  bid(bid: Bid, done: (result: BidResult) => void): void {
    if (this.busy) {
      this.next = () => this.bid(bid, done);
      return;
    }
    this.busy = true;
    this.withdrawn = false;
    const finish = (result: BidResult) => {
      const { next } = this;
      this.busy = false;
      this.next = undefined;
      done(result);
      next?.();
    };
    const { taken, context } = this;
    const fresh = taken && !taken.attempted && taken.until - context.now() > holdMs(context.settings) / 2;
    if (fresh) this.restore(taken, bid, finish);
    else this.take(bid, finish);
  }

  /** The founding that the last bid gave is about to be sent to the members. */
  onAttempt(): void {
    if (this.taken) this.taken.attempted = true;
  }

  /** This member no longer bids. Returns how long its lease lasts, if it was taken for this founding. */
  end(installed: Founding | undefined): number | undefined {
    const { taken } = this;
    this.taken = undefined;
    this.next = undefined;
    this.withdrawn = true;
    if (!taken) return undefined;
    if (taken.founding.id === installed?.id) return taken.until;
    this.release(taken);
    return undefined;
  }

  private take(bid: Bid, done: (result: BidResult) => void): void {
    const { context, arbiter } = this;
    readRegister(context, arbiter, (error, held) => {
      if (error) return done(this.unusable('The arbiter', error));
      if (this.withdrawn) return done(lapsing(undefined));
      const own = held.claim.founding === this.taken?.founding.id ? this.taken : undefined;
      this.taken = own;
      const clearAt = own?.clearAt ?? this.lapseOf(held);
      const blank = isBlank(held.claim);
      const claimIf = (may: boolean) =>
        may && !this.withdrawn ? this.claim(held, clearAt, bid, done) : done(blank ? EMPTY : lapsing(held.claim));
      if (own || context.now() >= clearAt) claimIf(true);
      else if (bid.exclusive) bid.confirm(claimIf);
      else if (blank && bid.first) this.claimIfUnused(held, bid, done);
      else claimIf(false);
    });
  }

  /** A founding acts only if its claim outlasted its first write to the storage. So if that is empty too, none will. */
  private claimIfUnused(blank: Held, bid: Bid, done: (result: BidResult) => void): void {
    const { storage } = this.context.host;
    if (!storage) return done(EMPTY);
    storage.head(
      this.context.inTurn((error, last) => {
        if (error) done(this.unusable('The stored state', error));
        else if (last || this.withdrawn) done(EMPTY);
        else this.claim(blank, -Infinity, bid, done);
      }),
    );
  }

  private claim(held: Held, clearAt: number, bid: Bid, done: (result: BidResult) => void): void {
    const { context } = this;
    const own = this.taken?.attempted ? undefined : this.taken;
    const stamp = Math.max(bid.founding.stamp, held.claim.stamp + 1);
    const founding = own?.founding ?? { ...bid.founding, stamp };
    const sentAt = context.now();
    const claim = claimFor(context.settings, founding, bid.members, sentAt < clearAt ? held.claim.waitMs : 0);
    const onSwapped = (failure: Error | null, revision: string | undefined) => {
      if (failure) return done(this.unusable('The arbiter', failure));
      if (revision === undefined) return done(lapsing(undefined));
      const until = sentAt + holdMs(context.settings);
      const taken = { founding, revision, until, clearAt, restored: own?.restored ?? false, attempted: false };
      if (this.withdrawn) {
        this.release(taken);
        return done(lapsing(undefined));
      }
      this.taken = taken;
      this.restore(taken, bid, done);
    };
    this.arbiter.swap(held.revision, claim, context.inTurn(onSwapped));
  }

  /** Nobody has acted under it, since its proposer would have installed the founding first. */
  private release({ founding, revision, clearAt }: Taken): void {
    if (this.context.now() >= clearAt) this.arbiter.swap(revision, releaseOf(founding), () => {});
  }

  /** When the register's present holder has stopped at the latest, if it writes no more. */
  private lapseOf({ revision, claim }: Held): number {
    if (this.seen?.revision !== revision) this.seen = { revision, at: this.context.now() };
    return this.seen.at + claim.waitMs * (1 + CLOCK_DRIFT);
  }

  private restore(taken: Taken, bid: Bid, done: (result: BidResult) => void): void {
    const { context } = this;
    const finish = () => {
      if (this.taken !== taken || (!bid.exclusive && context.now() < taken.clearAt)) done(lapsing(undefined));
      else done({ founding: taken.founding });
    };
    if (taken.restored) return finish();
    const holdsLease = () => this.taken === taken && context.now() < taken.until;
    this.replicator.restore({ ...taken.founding, holdsLease }, (error, founding) => {
      if (error && this.taken === taken) return done(this.unusable('The stored state', error));
      this.checkStillHeld(taken, (failure, held) => {
        if (failure) return done(this.unusable('The arbiter', failure));
        if (!held && this.taken === taken) this.taken = undefined;
        Object.assign(taken, { founding, restored: !error });
        finish();
      });
    });
  }

  /** Had the claim been deleted before its first record was stored, `claimIfUnused` would let another in with no wait. */
  private checkStillHeld({ founding }: Taken, reply: Reply<boolean>): void {
    const { context } = this;
    if (context.settings.quorum.kind !== 'arbiter' || !context.host.storage) return reply(null, true);
    this.arbiter.read(context.inTurn((error, held) => reply(error, held?.claim.founding === founding.id)));
  }

  private unusable(what: string, err: Error): BidResult {
    this.context.warnRarely({ err }, `${what} cannot be used, so there is no leader`);
    const why = `${what} cannot be used: ${err.message.replace(/\.?$/, '.')}`;
    return { refusal: refusal('arbiter', why, 'The cluster goes on by itself once that is mended.'), lapsing: false };
  }
}

const EMPTY: BidResult = {
  refusal: refusal(
    'arbiter',
    "The arbiter has no lease on record, as at a cluster's first start. One that was deleted could still be running.",
    'Wait: this view takes over once such a lease would have lapsed.',
  ),
  lapsing: true,
};

function lapsing(claim: Claim | undefined): BidResult {
  const holders = claim?.addresses.length ? `: ${processesAt(claim.addresses)}` : '';
  const why = `The arbiter's lease is held by members that are not in this view${holders}.`;
  const help =
    'If they are gone or paused, this view takes over once that lease has lapsed. If they run, reconnect them.';
  return { refusal: refusal('arbiter', why, help), lapsing: true };
}
