import type { Reply } from '../host.ts';
import type { Installation } from '../membership/participant.ts';
import type { Shape } from '../shape.ts';
import type { Member, Proposal } from '../view.ts';
import type { Founding, LogLabel, Verdict } from './messages.ts';

/** One member's log, as a ballot finds it. */
export interface Offer<Position> {
  readonly member: Member;
  readonly label: LogLabel;
  readonly position: Position;
  /** It is the best kind of source that the ballot has: if there is one, a voter of the last primary view. */
  readonly eligible: boolean;
}

/** What the verdict means for the log. */
export interface Succession {
  readonly founding: string;
  /** The founding goes on, so a committed batch that differs from the source's is a fault. */
  readonly continues: boolean;
  /** A majority committed, so only the longest eligible log is sure to have all. Otherwise each of them has. */
  readonly byMajority: boolean;
  /** The last primary view, if the eligible logs are known to have all that was committed up to it. */
  readonly wholeUpTo: Pick<LogLabel, 'founding' | 'epoch'> | undefined;
}

/** How each member gets the log that the next view goes on from. */
export interface Plan<CatchUp> {
  /** Those that hold it once they have recorded the attempt. */
  readonly holders: readonly Member[];
  /** The ids of members that have been holding up commits. */
  readonly lagging: ReadonlySet<string>;
  /** The state comes from the storage, so it has no entry for anything that a member still runs. */
  readonly restored: boolean;
  catchUpFor(member: Member): CatchUp;
}

/** A founding that has just taken the arbiter's lease. */
export interface Founder {
  readonly id: string;
  readonly stamp: number;
  holdsLease(): boolean;
}

/** The layer whose log primary views carry on. The primary layer calls it in each ballot, and never looks inside. */
export interface Replicator<Position = unknown, CatchUp = unknown> {
  readonly shapes: { readonly position: Shape<Position>; readonly catchUp: Shape<CatchUp> };
  /** The log stays as reported until the next view. */
  report(proposal: Proposal): { readonly label: LogLabel; readonly position: Position };
  /** Fences earlier foundings out of the storage, and loads it for `reconcile`. */
  restore(founder: Founder, reply: Reply<Founding>): void;
  /** On the proposer, whose offer is first. */
  reconcile(offers: readonly Offer<Position>[], succession: Succession): Plan<CatchUp>;
  record(proposal: Proposal, verdict: Verdict, catchUp: CatchUp | undefined): void;
  /** While `mayAct` is false, another founding may be acting. A `lease` event follows when it turns true again. */
  install(installation: Installation, verdict: Verdict, mayAct: () => boolean): void;
}
