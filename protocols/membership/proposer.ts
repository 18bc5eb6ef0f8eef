import type { Timer } from '../context.ts';
import { invariant } from '../invariant.ts';
import { type Cause, NO_VIEW } from '../view.ts';
import { Ballot, type Side, type Stage } from './ballot.ts';
import type { Membership } from './membership.ts';
import type { MessageOf } from './messages.ts';

/** When a view has several causes, it is given the first of these. */
const GRAVEST_FIRST: readonly Cause[] = ['crash', 'timeout', 'split', 'link', 'leave'];

// How long a stage waits, in beats. Heartbeats find a silent member of our own view before its time is up.
const INVITED_GUEST_BEATS = 4;
const GUEST_BEATS = 8;
const MATE_BEATS = 12;

/** Decides when this member proposes a view, and with whom. Whatever has happened since the last goes into one ballot. */
export class Proposer {
  readonly consider: () => void;
  private readonly layer: Membership;
  private readonly ticker: Timer;
  private ballot: Ballot | undefined;
  /** Guests that the next ballot goes without. */
  private readonly dropped = new Set<string>();
  private outbid = false;
  private highest = NO_VIEW;
  /** Something other than the list of members calls for a new view. */
  private wanted = false;
  /** A large report or attempt has moved since the last beat. */
  private transferring = false;
  private waited: { stage?: Stage; beats: number } = { beats: 0 };

  constructor(layer: Membership) {
    this.layer = layer;
    this.consider = layer.context.job(() => this.decide());
    this.ticker = layer.context.timer(() => this.tick());
  }

  get busy(): boolean {
    return this.ballot !== undefined;
  }

  want(): void {
    this.wanted = true;
    this.consider();
  }

  onReport(id: string, report: MessageOf<'report'>): void {
    const { ballot } = this;
    if (ballot?.proposal.id !== report.id) return;
    if (this.dropped.size > 0) {
      ballot.waiting.delete(id);
      return this.consider();
    }
    ballot.onReport(id, report, (ruling) => {
      if (this.ballot === ballot && !this.spoilt) ballot.attempt(ruling);
    });
  }

  /** A report or an attempt may carry megabytes of log. The wait for it counts from when that stops moving. */
  onTransfer(id: string): void {
    if (!this.ballot?.waiting.has(id)) return;
    this.waited.beats = 0;
    this.transferring = true;
  }

  onRecorded(id: string, ballotId: number): void {
    const { recorded } = this.layer.acceptor;
    if (this.ballot?.proposal.id !== ballotId || !this.ballot.onRecorded(id) || !recorded) return;
    invariant(recorded.proposal.id === ballotId, 'the proposer has recorded the view that it installs');
    this.ballot = undefined;
    this.layer.install(recorded);
  }

  onRefuse(id: string, { id: ballotId, view, promised, retry }: MessageOf<'refuse'>): void {
    const { layer, ballot } = this;
    if (ballot?.proposal.id !== ballotId || !ballot.waiting.has(id)) return;
    this.highest = Math.max(this.highest, promised);
    if (layer.installIfRecorded(id, view)) return;
    if (retry || id === layer.context.self.id) this.outbid = true;
    else if (layer.roster.members.has(id)) layer.suspect(id, 'split');
    else this.drop(id);
    this.consider();
  }

  drop(guestId: string): void {
    if (!this.ballot?.proposal.members.some((member) => member.id === guestId)) return;
    this.dropped.add(guestId);
    if (this.ballot.stage === 'inviting') this.ballot.waiting.delete(guestId);
    this.consider();
  }

  /** Ends the running ballot, and frees its guests but for those that go on into the next. */
  withdraw(carried: readonly Side[] = []): void {
    const { ballot } = this;
    const staying = new Set(carried.flatMap((side) => side.kept));
    for (const guest of ballot?.sides.slice(1).flatMap((side) => side.kept) ?? []) {
      if (ballot && !staying.has(guest)) this.layer.tell(guest, { type: 'abort', id: ballot.proposal.id });
    }
    this.ballot = undefined;
    this.dropped.clear();
    this.outbid = false;
    this.ticker.cancel();
  }

  onInstall(): void {
    this.withdraw();
    this.wanted = false;
    this.consider();
  }

  private get spoilt(): boolean {
    const { ballot } = this;
    if (!ballot) return false;
    if (this.outbid || ballot.sides[0]?.kept.some((mate) => this.layer.roster.suspects.has(mate.id))) return true;
    // All the guests get their say first, so that many refusals cost one new ballot.
    return this.dropped.size > 0 && (ballot.stage !== 'inviting' || ballot.waiting.size === 0);
  }

  private decide(): void {
    const { roster, acceptor, admission, context, leaving } = this.layer;
    if (leaving || (acceptor.engaged && acceptor.engaged.proposer.id !== context.self.id)) return;
    if (!roster.leading) return this.nudgeLeader();
    if (this.ballot && !this.spoilt) return;

    const first = roster.view.id === NO_VIEW;
    const failing = roster.suspects.size > 0;
    const guests: Side[] = (this.ballot?.sides.slice(1) ?? [])
      .map((side) => ({ ...side, kept: side.kept.filter((guest) => !this.dropped.has(guest.id)) }))
      .filter((side) => side.kept.length > 0);
    const starting = first && (this.ballot !== undefined || admission.mayStart());
    // Neither a failover nor guests that have waited once already wait for newcomers.
    if (!failing && guests.length === 0 && (starting || !first)) guests.push(...admission.take());
    this.withdraw(guests);
    if (starting || failing || guests.length > 0 || roster.frozen || (this.wanted && !first)) this.propose(guests);
  }

  private propose(guests: readonly Side[]): void {
    const { roster, admission } = this.layer;
    const { view, suspects } = roster;
    const kept = view.members.filter((member) => !suspects.has(member.id));
    const sides = [{ view: view.id, members: view.members, kept }, ...guests];
    this.highest = Math.max(this.highest, roster.promised, admission.highestPromised) + 1;
    const proposal = {
      id: this.highest,
      members: sides.flatMap((side) => side.kept),
      cause: this.causeOf(guests),
      gone: [...roster.gone.keys()],
    };
    this.ballot = new Ballot(this.layer, proposal, sides, suspects.size === 0 && !roster.frozen);
    this.waited = { beats: 0 };
    this.ticker.set(this.layer.context.beatMs);
  }

  private causeOf(guests: readonly Side[]): Cause {
    const { view, suspects } = this.layer.roster;
    const causes = new Set(suspects.values());
    const loss = GRAVEST_FIRST.find((cause) => causes.has(cause));
    if (loss) return loss;
    if (view.id === NO_VIEW) return 'start';
    if (guests.length === 0) return 'refresh';
    return guests.some((side) => side.view !== NO_VIEW) ? 'merge' : 'join';
  }

  private nudgeLeader(): void {
    const { roster, context } = this.layer;
    if (this.ticker.armed || !(this.wanted || roster.frozen)) return;
    this.layer.sendFrame(roster.leader, { type: 'reconsider', view: roster.view.id });
    this.ticker.set(context.beatMs);
  }

  private holdGuests({ sides, waiting }: Ballot): void {
    this.transferring = false;
    for (const guest of sides.slice(1).flatMap((side) => side.kept)) {
      if (!waiting.has(guest.id)) this.layer.tell(guest, { type: 'hold' });
    }
  }

  /** Waits are counted in beats, so a stall of our own does not run them out. */
  private tick(): void {
    const { ballot, layer } = this;
    this.consider();
    if (!ballot) return;
    this.ticker.set(layer.context.beatMs);
    if (this.transferring) this.holdGuests(ballot);
    const beats = this.waited.stage === ballot.stage ? this.waited.beats + 1 : 1;
    this.waited = { stage: ballot.stage, beats };
    for (const id of [...ballot.waiting]) {
      if (layer.roster.members.has(id)) {
        if (beats >= MATE_BEATS) layer.suspect(id, 'timeout');
      } else if (beats >= (ballot.stage === 'inviting' ? INVITED_GUEST_BEATS : GUEST_BEATS)) {
        layer.backoff.onNoAnswer(id);
        this.drop(id);
      }
    }
  }
}
