import { cutOf } from '../reliable/cut.ts';
import { idsOf, type Member, type Proposal } from '../view.ts';
import type { Membership } from './membership.ts';
import type { MessageOf } from './messages.ts';
import type { Ruling } from './participant.ts';

/** One of the views that a proposal brings together. */
export interface Side {
  readonly view: number;
  readonly members: readonly Member[];
  /** Those of its members that the proposal includes. */
  readonly kept: readonly Member[];
}

export type Stage = 'inviting' | 'collecting' | 'judging' | 'recording';

/**
 * One try at agreeing a view, as its proposer runs it. Every proposed member must answer each stage, and the list
 * never changes: a different list is a new ballot.
 */
export class Ballot {
  readonly proposal: Proposal;
  /** The proposer's own comes first. */
  readonly sides: readonly Side[];
  stage: Stage;
  waiting = new Set<string>();
  private readonly layer: Membership;
  private readonly reports = new Map<string, MessageOf<'report'>>();

  /** With `guestsFirst`, the proposer's own view runs on until the others have shown that they are there. */
  constructor(layer: Membership, proposal: Proposal, sides: readonly Side[], guestsFirst: boolean) {
    this.layer = layer;
    this.proposal = proposal;
    this.sides = sides;
    this.stage = guestsFirst && sides.length > 1 ? 'inviting' : 'collecting';
    layer.logStep('prepare', proposal);
    this.prepare(this.stage === 'inviting' ? sides.slice(1) : sides);
  }

  /** `onRuling` is called once all have reported, and the participant has ruled. */
  onReport(id: string, report: MessageOf<'report'>, onRuling: (ruling: Ruling<unknown>) => void): void {
    if (this.stage === 'recording' || !this.waiting.delete(id)) return;
    this.reports.set(id, report);
    if (this.waiting.size > 0) return;
    if (this.stage === 'inviting') {
      this.stage = 'collecting';
      return this.prepare(this.sides.slice(0, 1));
    }
    this.stage = 'judging';
    const answers = this.sides.flatMap(({ members: previous, kept }) =>
      kept.map((member) => ({ member, previous, report: this.reportOf(member).report })),
    );
    this.layer.logStep('reconcile', this.proposal);
    this.layer.participant.reconcile(this.proposal, answers, onRuling);
  }

  attempt({ primary, decisionFor }: Ruling<unknown>): void {
    const { layer, proposal } = this;
    this.stage = 'recording';
    this.waiting = new Set(idsOf(proposal.members));
    layer.logStep('attempt', proposal);
    for (const { kept } of this.sides) {
      const cut = cutOf(kept.map((member) => ({ id: member.id, received: this.reportOf(member).received })));
      for (const member of kept) {
        layer.tell(member, { type: 'attempt', id: proposal.id, cut, primary, decision: decisionFor(member) });
      }
    }
  }

  /** Returns whether the view is now agreed. */
  onRecorded(id: string): boolean {
    return this.stage === 'recording' && this.waiting.delete(id) && this.waiting.size === 0;
  }

  private reportOf(member: Member): MessageOf<'report'> {
    return this.reports.get(member.id) as MessageOf<'report'>;
  }

  private prepare(sides: readonly Side[]): void {
    const { id, cause, gone, members } = this.proposal;
    for (const side of sides) {
      const kept = new Set(side.kept);
      const start = members.indexOf(side.kept[0] as Member);
      const without = idsOf(side.members.filter((member) => !kept.has(member)));
      const [before, after] = [members.slice(0, start), members.slice(start + kept.size)];
      for (const member of kept) {
        this.waiting.add(member.id);
        this.layer.tell(member, { type: 'prepare', id, cause, gone, base: side.view, before, without, after });
      }
    }
  }
}
