import { decode, encode } from '../codec.ts';
import type { Context } from '../context.ts';
import { byId, type Cause, type Member, NO_VIEW, type View, viewless } from '../view.ts';

/** The view that this member is in, and what it has learnt since of its members. */
export class Roster {
  view: View;
  members: ReadonlyMap<string, Member>;
  /** Members that the next view goes without, and why. */
  readonly suspects = new Map<string, Cause>();
  /** Processes known to have left or exited. They may be in a view that is yet to be installed. */
  readonly gone = new Map<string, Cause>();
  /** The highest ballot answered. A voter keeps it on disk, so that view ids order its views across restarts. */
  promised: number;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
    this.view = viewless(context.self);
    this.members = byId(this.view.members);
    const noted = context.host.journal?.recall('promised');
    this.promised = noted ? decode(noted) : NO_VIEW;
  }

  /** The oldest member that is not suspected: the one to propose. */
  get leader(): Member {
    return this.view.members.find((member) => !this.suspects.has(member.id)) as Member;
  }

  get leading(): boolean {
    return this.leader.id === this.context.self.id;
  }

  /** A member that has answered a ballot stands still until some view is installed. */
  get frozen(): boolean {
    return this.view.id !== NO_VIEW && this.promised > this.view.id;
  }

  promise(id: number): void {
    this.promised = id;
    this.context.host.journal?.note('promised', encode(id));
  }

  install(view: View): void {
    this.view = view;
    this.members = byId(view.members);
    this.suspects.clear();
    for (const id of this.gone.keys()) if (!this.members.has(id)) this.gone.delete(id);
  }
}
