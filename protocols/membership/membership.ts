import { decodeAs, encode } from '../codec.ts';
import type { Down, Up, UpOf } from '../events.ts';
import { Layer } from '../layer.ts';
import type { History } from '../primary/messages.ts';
import { byId, type Cause, type Peer } from '../view.ts';
import { Acceptor, type Recorded } from './acceptor.ts';
import { Admission } from './admission.ts';
import { type Message, type MessageOf, messageShape } from './messages.ts';
import { Probation } from './probation.ts';
import { Proposer } from './proposer.ts';
import { Roster } from './roster.ts';

/** Agrees on views. This file routes events to the parts that do so, and installs what they agree. */
export class Membership extends Layer {
  readonly roster: Roster = new Roster(this.context);
  readonly acceptor: Acceptor = new Acceptor(this);
  readonly proposer: Proposer = new Proposer(this);
  readonly admission: Admission = new Admission(this);
  readonly probation: Probation = new Probation(this);
  /** Set once this member leaves: who has yet to say goodbye. */
  leaving: Set<string> | undefined;
  /** They get their goodbye with the next view. A process that exits sooner takes a core from the view change. */
  private readonly leavers: Peer[] = [];
  private readonly toSelf: Message[] = [];
  private readonly readOwn = this.context.job(() => {
    for (const message of this.toSelf.splice(0)) this.onMessage(this.context.self, message);
  });

  override down(event: Down): void {
    switch (event.type) {
      case 'report':
        return this.acceptor.onReport(event.report);
      case 'verdict':
        return this.proposer.onVerdict(event);
      case 'reconsider':
        return this.proposer.want();
      case 'charter':
        return this.admission.onCharter(event);
      case 'start':
        this.admission.start();
        break;
      case 'leave':
        this.leave(event.lastAnswer);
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
      case 'frozen':
        return this.acceptor.onFrozen(event.received);
      case 'flushed':
        return this.acceptor.onFlushed();
      default:
        super.up(event);
    }
  }

  tell(to: Peer, message: Message): void {
    if (to.id !== this.context.self.id) return this.below.down({ type: 'send-control', to, body: encode(message) });
    this.toSelf.push(message);
    this.readOwn();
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

  install({ proposal: { id, members, cause }, verdict, since }: Recorded): void {
    if (this.leaving) return;
    const { roster, context } = this;
    const view = { id, members, primary: verdict.type === 'primary' };
    this.probation.onInstall(view);
    roster.install(view);
    this.acceptor.reset();
    this.proposer.onInstall();
    this.admission.onInstall();
    context.counters.viewChanges++;
    this.below.down({ type: 'install', view });
    this.above.up({ type: 'view', view, verdict, cause, tookMs: context.now() - since, superseded: roster.frozen });
    this.sayGoodbye();
    for (const [goneId, how] of roster.gone) this.suspect(goneId, how);
  }

  private onAhead({ id, viewId }: UpOf<'ahead'>): void {
    if (!this.installIfRecorded(id, viewId) && this.roster.members.has(id)) this.suspect(id, 'split');
  }

  private onControl({ from, body }: UpOf<'control'>): void {
    const message = decodeAs(messageShape, body);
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
    else if (frame.type === 'trial') this.probation.onTrialFrame(frame);
    else if (!('view' in frame) || frame.view !== view.id || !members.has(from.id)) return;
    else if (frame.type === 'reconsider') this.proposer.want();
    else if (frame.type === 'complaint') this.probation.onComplaint(from.id, frame.about);
    else super.up(event);
  }

  private complain(about: string): void {
    const { roster } = this;
    if (roster.leading) this.probation.onComplaint(this.context.self.id, about);
    else this.sendFrame(roster.leader, { type: 'complaint', view: roster.view.id, about });
  }

  /** After this the member answers no ballot, so what it says now is final. */
  private leave(lastAnswer: History | undefined): void {
    const { roster, acceptor, context } = this;
    const next = (acceptor.engaged ?? acceptor.recorded)?.proposal.members ?? [];
    const recipients = byId([...roster.view.members, ...next]);
    recipients.delete(context.self.id);
    this.leaving = new Set([...recipients.keys()].filter((id) => !roster.suspects.has(id)));
    for (const peer of recipients.values()) this.tell(peer, { type: 'leave', view: roster.view.id, lastAnswer });
    this.proposer.withdraw();
    this.sayGoodbye();
    acceptor.reset();
    if (this.leaving.size === 0) this.above.up({ type: 'left' });
  }

  private onLeave(from: Peer, { view, lastAnswer }: MessageOf<'leave'>): void {
    this.installIfRecorded(from.id, view);
    if (this.leaving || !this.roster.members.has(from.id)) this.sendFrame(from, { type: 'goodbye' });
    else this.leavers.push(from);
    this.depart(from.id, 'leave', lastAnswer);
  }

  private sayGoodbye(): void {
    for (const leaver of this.leavers.splice(0)) this.sendFrame(leaver, { type: 'goodbye' });
  }

  private onGoodbye(id: string): void {
    if (this.leaving?.delete(id) && this.leaving.size === 0) this.above.up({ type: 'left' });
  }

  private depart(id: string, cause: Cause, lastAnswer: History | undefined): void {
    if (this.leaving) return this.onGoodbye(id);
    const { roster, acceptor } = this;
    const proposed = (acceptor.engaged ?? acceptor.recorded)?.proposal.members.some((member) => member.id === id);
    if ((roster.members.has(id) || proposed) && !roster.gone.has(id)) roster.gone.set(id, cause);
    this.above.up({ type: 'departed', id, lastAnswer });
    if (!roster.members.has(id)) this.proposer.drop(id);
    this.admission.forget(id);
    this.suspect(id, cause);
  }
}
