import { decodeAs, encode } from '../codec.ts';
import type { Down, Up, UpOf } from '../events.ts';
import { invariant } from '../invariant.ts';
import { Layer } from '../layer.ts';
import type { Flushable } from '../reliable/cut.ts';
import type { Shape } from '../shape.ts';
import { byId, type Cause, commonProtocol, coordinatorOf, type Peer, type Proposal } from '../view.ts';
import { Acceptor, type Recorded } from './acceptor.ts';
import { Admission } from './admission.ts';
import { type Message, type MessageOf, messageShapeWith } from './messages.ts';
import type { Participant } from './participant.ts';
import { Proposer } from './proposer.ts';
import { RejoinBackoff } from './rejoin-backoff.ts';
import { Roster } from './roster.ts';

/** The steps of a ballot, as the log names them. The first, third and fourth are the proposer's alone. */
export type Step = 'prepare' | 'report' | 'reconcile' | 'attempt' | 'record' | 'install';

/** Agrees on views. This file routes events to the parts that do so, and installs what they agree. */
export class Membership extends Layer {
  streams!: Flushable;
  participant!: Participant;
  readonly roster: Roster = new Roster(this.context);
  readonly acceptor: Acceptor = new Acceptor(this);
  readonly proposer: Proposer = new Proposer(this);
  readonly admission: Admission = new Admission(this);
  readonly backoff: RejoinBackoff = new RejoinBackoff(this);
  /** Set once this member leaves: who has yet to say goodbye. */
  leaving: Set<string> | undefined;
  /** They get their goodbye with the next view. A process that exits sooner takes a core from the view change. */
  private readonly leavers: Peer[] = [];
  private messageShape!: Shape<Message>;
  private readonly toSelf: Message[] = [];
  private readonly readOwn = this.context.job(() => {
    for (const message of this.toSelf.splice(0)) this.onMessage(this.context.self, message);
  });

  /** Each ballot calls these two: the streams to end the old view, and the participant to begin the new one. */
  attach(streams: Flushable, participant: Participant): void {
    this.streams = streams;
    this.participant = participant;
    this.messageShape = messageShapeWith(participant.shapes);
  }

  override down(event: Down): void {
    switch (event.type) {
      case 'reconsider':
        return this.proposer.want();
      case 'start':
        this.admission.start();
        break;
      case 'leave':
        this.leave();
    }
    super.down(event);
  }

  override up(event: Up): void {
    switch (event.type) {
      case 'control':
        return this.onControl(event);
      case 'frame':
        return this.onFrame(event);
      case 'found':
        return this.admission.ask(event);
      case 'peers':
        return this.admission.onPeers(event.peers);
      case 'alarm':
        return this.acceptor.onAlarm(event.on);
      case 'ahead':
        return this.onAhead(event);
      case 'suspect':
        if (event.cause === 'crash') return this.depart(event.id, 'crash', undefined);
        return this.suspect(event.id, event.cause);
      case 'stalled':
        return this.complain(event.id);
      case 'transferring':
        this.acceptor.onTransfer(event.id);
        return this.proposer.onTransfer(event.id);
      default:
        super.up(event);
    }
  }

  tell(to: Peer, message: Message): void {
    if (to.id !== this.context.self.id) return this.below.down({ type: 'send-control', to, body: encode(message) });
    this.toSelf.push(message);
    this.readOwn();
  }

  logStep(step: Step, proposal: Proposal): void {
    const { log, self } = this.context;
    const { id: ballot, members, cause } = proposal;
    const fields = { member: self.name, ballot, proposer: coordinatorOf(proposal).name, size: members.length, cause };
    log.debug({ ...fields, step }, `Ballot ${ballot}: ${step}`);
  }

  suspect(id: string, cause: Cause): void {
    const { roster } = this;
    if (id === this.context.self.id) return;
    if (roster.members.has(id) && !roster.suspects.has(id)) {
      roster.suspects.set(id, cause);
      this.below.down({ type: 'shun', id });
      this.proposer.consider();
    }
    this.acceptor.onLost(id);
  }

  /** Nobody installs a view before all its members have recorded it, so one member in it proves it agreed. */
  installIfRecorded(witnessId: string, viewId: number): boolean {
    const { recorded } = this.acceptor;
    if (recorded?.proposal.id !== viewId || !recorded.proposal.members.some(({ id }) => id === witnessId)) return false;
    this.install(recorded);
    return true;
  }

  install({ proposal, primary, decision, since }: Recorded): void {
    if (this.leaving) return;
    const { roster, context } = this;
    const { id, members, cause } = proposal;
    const protocol = commonProtocol(members);
    invariant(id > roster.view.id, "the ids of a member's views rise");
    invariant(protocol !== undefined, 'the members of a view have a protocol version in common');
    const view = { id, members, primary, protocol };
    this.logStep('install', proposal);
    this.backoff.onInstall(view);
    roster.install(view);
    this.acceptor.reset();
    this.proposer.onInstall();
    this.admission.onInstall();
    context.counters.viewChanges++;
    this.below.down({ type: 'install', view });
    this.participant.install({ view, cause, tookMs: context.now() - since, superseded: roster.frozen }, decision);
    this.sayGoodbye();
    for (const [goneId, how] of roster.gone) this.suspect(goneId, how);
  }

  private onAhead({ id, viewId }: UpOf<'ahead'>): void {
    if (!this.installIfRecorded(id, viewId) && this.roster.members.has(id)) this.suspect(id, 'split');
  }

  private onControl({ from, body }: UpOf<'control'>): void {
    const message = decodeAs(this.messageShape, body);
    if (message) this.onMessage(from, message);
    else this.context.counters.dropped.malformed++;
  }

  private onMessage(from: Peer, message: Message): void {
    if (message.type === 'leave') return this.onLeave(from, message);
    if (this.leaving) return;
    switch (message.type) {
      case 'join':
        return this.admission.onJoin(from, message);
      case 'reject':
        return this.admission.onReject(from, message.reason);
      case 'prepare':
        return this.acceptor.onPrepare(from, message);
      case 'attempt':
        return this.acceptor.onAttempt(from, message);
      case 'hold':
        return this.acceptor.onTransfer(from.id);
      case 'abort':
        return this.acceptor.onAbort(from, message.id);
      case 'report':
        return this.proposer.onReport(from.id, message);
      case 'refuse':
        return this.proposer.onRefuse(from.id, message);
      case 'recorded':
        return this.proposer.onRecorded(from.id, message.id);
    }
  }

  private onFrame(event: UpOf<'frame'>): void {
    const { frame, from } = event;
    const { view, members } = this.roster;
    if (frame.type === 'goodbye') this.onGoodbye(from.id);
    else if (frame.type === 'trial') this.backoff.onTrialFrame(frame);
    else if (!('view' in frame) || frame.view !== view.id || !members.has(from.id)) return;
    else if (frame.type === 'reconsider') this.proposer.want();
    else if (frame.type === 'complaint') this.backoff.onComplaint(from.id, frame.about);
    else super.up(event);
  }

  private complain(about: string): void {
    const { roster } = this;
    if (roster.leading) this.backoff.onComplaint(this.context.self.id, about);
    else this.sendFrame(roster.leader, { type: 'complaint', view: roster.view.id, about });
  }

  /** After this the member answers no ballot, so what it says now is final. */
  private leave(): void {
    const { roster, acceptor, context } = this;
    const farewell = this.participant.farewell();
    const next = (acceptor.engaged ?? acceptor.recorded)?.proposal.members ?? [];
    const recipients = byId([...roster.view.members, ...next]);
    recipients.delete(context.self.id);
    this.leaving = new Set([...recipients.keys()].filter((id) => !roster.suspects.has(id)));
    for (const peer of recipients.values()) this.tell(peer, { type: 'leave', view: roster.view.id, farewell });
    this.proposer.withdraw();
    this.sayGoodbye();
    acceptor.reset();
    if (this.leaving.size === 0) this.above.up({ type: 'left' });
  }

  private onLeave(from: Peer, { view, farewell }: MessageOf<'leave'>): void {
    this.installIfRecorded(from.id, view);
    if (this.leaving || !this.roster.members.has(from.id)) this.sendFrame(from, { type: 'goodbye' });
    else this.leavers.push(from);
    this.depart(from.id, 'leave', farewell);
  }

  private sayGoodbye(): void {
    for (const leaver of this.leavers.splice(0)) this.sendFrame(leaver, { type: 'goodbye' });
  }

  private onGoodbye(id: string): void {
    if (this.leaving?.delete(id) && this.leaving.size === 0) this.above.up({ type: 'left' });
  }

  private depart(id: string, cause: Cause, farewell: unknown): void {
    this.participant.onDeparted(id, farewell);
    if (this.leaving) return this.onGoodbye(id);
    const { roster, acceptor } = this;
    const proposed = (acceptor.engaged ?? acceptor.recorded)?.proposal.members.some((member) => member.id === id);
    if ((roster.members.has(id) || proposed) && !roster.gone.has(id)) roster.gone.set(id, cause);
    if (!roster.members.has(id)) this.proposer.drop(id);
    this.admission.forget(id);
    this.suspect(id, cause);
  }
}
