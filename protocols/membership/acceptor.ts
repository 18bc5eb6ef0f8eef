import type { Timer } from '../context.ts';
import { invariant } from '../invariant.ts';
import { coordinatorOf, type Peer, type Proposal } from '../view.ts';
import type { Membership } from './membership.ts';
import type { MessageOf } from './messages.ts';

/** A ballot can wait out a silent member and then a lease. After this long, a stranger has lost track of us. */
const ABANDON_TIMEOUTS = 4;

export interface Recorded {
  readonly proposal: Proposal;
  readonly primary: boolean;
  readonly decision: unknown;
  readonly since: number;
}

interface Engagement {
  readonly proposer: Peer;
  readonly proposal: Proposal;
}

/** Every member's part in a view change: stand still and report, then finish the flush and record the attempt. */
export class Acceptor {
  /** The ballot that this member is in. */
  engaged: Engagement | undefined;
  /** Its proposer may install this at any moment. Any sign that some member has is the order to do the same. */
  recorded: Recorded | undefined;
  private readonly layer: Membership;
  private readonly patience: Timer;
  private held: { from: Peer; prepare: MessageOf<'prepare'> } | undefined;
  private coordinatorLate = false;
  private since: number | undefined;

  constructor(layer: Membership) {
    this.layer = layer;
    this.patience = layer.context.timer(() => this.disengage());
  }

  onPrepare(from: Peer, prepare: MessageOf<'prepare'>): void {
    const { layer } = this;
    const { roster } = layer;
    const { id, cause, gone, before, without, after } = prepare;
    if (prepare.base === this.recorded?.proposal.id) layer.install(this.recorded);

    const mate = roster.members.has(from.id);
    const busy = layer.proposer.busy || (this.engaged !== undefined && this.engaged.proposer.id !== from.id);
    if (prepare.base !== roster.view.id || roster.suspects.has(from.id) || (busy && !mate)) {
      return this.refuse(from, id);
    }
    if (id <= roster.promised) return this.refuse(from, id, true);

    // A member with a bad link of its own must not unseat a coordinator that we still hear.
    const coordinator = coordinatorOf(roster.view).id;
    const trusted = !this.coordinatorLate && !roster.suspects.has(coordinator) && !gone.includes(coordinator);
    if (mate && from.id !== coordinator && trusted) {
      this.held = { from, prepare };
      return;
    }

    const excluded = new Set(without);
    const members = [...before, ...roster.view.members.filter((member) => !excluded.has(member.id)), ...after];
    if (members[0]?.id !== from.id || excluded.has(layer.context.self.id)) return;
    for (const other of gone) if (roster.members.has(other) && !roster.gone.has(other)) roster.gone.set(other, cause);
    if (mate) for (const other of without) layer.suspect(other, cause);
    this.engage(from, { id, members, cause, gone }, mate);
  }

  onAlarm(on: boolean): void {
    this.coordinatorLate = on;
    const { held } = this;
    this.held = undefined;
    if (held) this.onPrepare(held.from, held.prepare);
  }

  onAttempt(from: Peer, attempt: MessageOf<'attempt'>): void {
    const { engaged } = this;
    if (!engaged || !this.isIn(from, attempt.id)) return this.refuse(from, attempt.id);
    // This flush may deliver more than the last one did, so the view of that one can no longer be installed.
    this.recorded = undefined;
    this.layer.streams.flush(attempt.cut, () => {
      if (this.engaged === engaged) this.record(engaged, attempt);
    });
  }

  onAbort(from: Peer, id: number): void {
    if (this.isIn(from, id)) this.disengage();
  }

  /** A proposer that is still moving a log, to us or to another, has not lost track of us. */
  onTransfer(id: string): void {
    if (this.engaged?.proposer.id !== id || !this.patience.armed) return;
    this.patience.set(ABANDON_TIMEOUTS * this.layer.context.timeoutMs);
  }

  onLost(id: string): void {
    if (this.engaged?.proposer.id === id) this.disengage();
  }

  reset(): void {
    this.engaged = undefined;
    this.recorded = undefined;
    this.held = undefined;
    this.since = undefined;
    this.coordinatorLate = false;
    this.patience.cancel();
  }

  disengage(): void {
    this.engaged = undefined;
    this.patience.cancel();
    this.layer.below.down({ type: 'await', proposer: undefined });
    this.layer.proposer.consider();
  }

  private engage(proposer: Peer, proposal: Proposal, mate: boolean): void {
    const { layer } = this;
    layer.roster.promise(proposal.id);
    if (proposer.id !== layer.context.self.id) layer.proposer.withdraw();
    this.engaged = { proposer, proposal };
    this.held = undefined;
    this.since ??= layer.context.now();
    if (mate) this.patience.cancel();
    else this.patience.set(ABANDON_TIMEOUTS * layer.context.timeoutMs);
    layer.below.down({ type: 'await', proposer: mate ? undefined : proposer });
    const received = layer.streams.freeze(proposal.members);
    const report = layer.participant.report(proposal);
    layer.logStep('report', proposal);
    layer.context.whenSynced(() => layer.tell(proposer, { type: 'report', id: proposal.id, received, report }));
  }

  private record({ proposer, proposal }: Engagement, { primary, decision }: MessageOf<'attempt'>): void {
    const { layer } = this;
    invariant(layer.roster.promised === proposal.id, 'a member records only the last ballot that it answered');
    this.recorded = { proposal, primary, decision, since: this.since ?? layer.context.now() };
    const waitMs = layer.participant.record(proposal, decision);
    layer.logStep('record', proposal);
    const answer = () => layer.context.whenSynced(() => layer.tell(proposer, { type: 'recorded', id: proposal.id }));
    if (waitMs > 0) layer.context.timer(answer).set(waitMs);
    else answer();
  }

  private isIn(proposer: Peer, id: number): boolean {
    return this.engaged?.proposer.id === proposer.id && this.engaged.proposal.id === id;
  }

  private refuse(proposer: Peer, id: number, retry = false): void {
    const { view, promised } = this.layer.roster;
    this.layer.tell(proposer, { type: 'refuse', id, view: view.id, promised, retry });
  }
}
