import type { Shape } from '../shape.ts';
import type { Cause, Member, Proposal, View } from '../view.ts';

/** A member of a proposal, with what it reported and the members of the view that it comes from. */
export interface Answer<Report> {
  readonly member: Member;
  readonly previous: readonly Member[];
  readonly report: Report;
}

/** What the proposer's participant makes of all the reports. */
export interface Ruling<Decision> {
  readonly primary: boolean;
  decisionFor(member: Member): Decision;
}

export interface Installation {
  readonly view: View;
  readonly cause: Cause;
  /** How long the view change held this member still. */
  readonly tookMs: number;
  /** This member has already answered a later ballot, and so must change nothing that it reported. */
  readonly superseded: boolean;
}

/**
 * The layer that takes part in each ballot. Membership calls it at each step and carries what it says between members,
 * without looking inside.
 */
export interface Participant<Report = unknown, Decision = unknown, Farewell = unknown, Credentials = unknown> {
  /** These check what arrives from other members. */
  readonly shapes: {
    readonly report: Shape<Report>;
    readonly decision: Shape<Decision>;
    readonly farewell: Shape<Farewell>;
    readonly credentials: Shape<Credentials>;
  };

  /** Sent with a request to join. */
  credentials(): Credentials;
  /** Why a view with these credentials may not merge with this one; undefined if it may. */
  objectionToJoin(credentials: Credentials): string | undefined;

  /** On every member: stand still, and say what you have. */
  report(proposal: Proposal): Report;
  /** On the proposer, whose answer is first. It may rule later, and never does after the next `report`. */
  reconcile(proposal: Proposal, answers: readonly Answer<Report>[], rule: (ruling: Ruling<Decision>) => void): void;
  /**
   * On every member. Returns how many milliseconds its answer must wait. After that the view may be installed, with or
   * without this member hearing of it.
   */
  record(proposal: Proposal, decision: Decision): number;
  install(installation: Installation, decision: Decision): void;

  /** This member leaves, and answers no more ballots. */
  farewell(): Farewell;
  /** A member has left with this farewell, or with none, has exited. */
  onDeparted(id: string, farewell: Farewell | undefined): void;
}
