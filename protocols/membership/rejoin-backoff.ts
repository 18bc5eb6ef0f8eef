import type { Timer } from '../context.ts';
import type { FrameOf } from '../frames.ts';
import { SMALLEST_PACKET_BYTES } from '../transport/packet.ts';
import { type Member, type Peer, peerOf, type View } from '../view.ts';
import type { Membership } from './membership.ts';

const MAX_RECORDS = 256;
/** A member that is lost again this soon after coming back has a bad link. */
const RELAPSE_TIMEOUTS = 4;
const MAX_BACK_OFF_TIMEOUTS = 4;
/** Complaints are gathered for this long, to see who is in most of them. */
const HEARING_BEATS = 2;
/** A coordinator that is in a complaint tries its links to this many others, this many times in each half beat. */
const WITNESSES = 3;
const TRIALS_AT_ONCE = 3;
/** A trial fills the smallest packet, which is what a stream needs of a link. Heartbeats need far less. */
const PADDING = new Uint8Array(SMALLEST_PACKET_BYTES);

interface Offender {
  relapses: number;
  notBefore: number;
  backAt?: number;
  mute?: boolean;
  /** The member that it could not talk to. */
  quarrel?: string | undefined;
}

/**
 * Keeps bad links from making views flap. Of two members that cannot talk, the coordinator removes one, and lets it
 * back only after a trial frame has passed between them. If its own link is the bad one, it goes itself. A member
 * that is lost again and again waits longer each time.
 */
export class RejoinBackoff {
  private readonly layer: Membership;
  private readonly records = new Map<string, Offender>();
  private readonly complaints = new Map<string, Set<string>>();
  private readonly hearing: Timer;
  private readonly selfTest: Timer;
  /** What the coordinator has learnt of its own link in this hearing. */
  private ownLink: { volleys: number; works: boolean } | undefined;

  constructor(layer: Membership) {
    this.layer = layer;
    this.hearing = layer.context.timer(() => this.settleQuarrels());
    this.selfTest = layer.context.timer(() => this.tryOwnLink());
  }

  onComplaint(from: string, about: string): void {
    const { roster, context } = this.layer;
    if (!roster.leading || !roster.members.has(from) || !roster.members.has(about)) return;
    this.complaints.set(from, (this.complaints.get(from) ?? new Set<string>()).add(about));
    this.complaints.set(about, (this.complaints.get(about) ?? new Set<string>()).add(from));
    const firstOnSelf = !this.ownLink && this.complaints.has(context.self.id);
    if (!this.hearing.armed || firstOnSelf) this.hearing.set(HEARING_BEATS * context.beatMs);
    if (firstOnSelf) this.tryOwnLink();
  }

  bars(member: Member): boolean {
    const { roster, context } = this.layer;
    const record = this.records.get(member.id);
    const other = roster.members.get(record?.quarrel ?? '');
    // The back-off spares a working view. One that lacks its quorum needs the member more than it needs calm.
    const working = roster.view.primary || context.settings.quorum.kind === 'unset';
    if (!other) return record !== undefined && (working || record.mute === true) && context.now() < record.notBefore;
    this.startTrial(member.id, [other, member, other]);
    return true;
  }

  /** A guest that asks to join but never answers holds up the other guests each time. */
  onNoAnswer(id: string): void {
    const record = this.recordOf(id);
    record.mute = true;
    this.backOff(record, record.relapses + 1);
  }

  onTrialFrame({ member, route }: FrameOf<'trial'>): void {
    const [next, ...rest] = route.filter((peer, index) => index > 0 || peer.id !== this.layer.context.self.id);
    if (next) return this.layer.sendFrame(next, { type: 'trial', member, route: rest, padding: PADDING });
    if (member === this.layer.context.self.id && this.ownLink) this.ownLink.works = true;
    const record = this.records.get(member);
    if (record) record.quarrel = undefined;
  }

  /** Called while the roster still holds the view that ends. */
  onInstall(next: View): void {
    const { roster, context } = this.layer;
    const now = context.now();
    this.endHearing();
    const lost = [...roster.suspects.keys()].filter((id) => !roster.gone.has(id));
    for (const id of lost) {
      const record = this.recordOf(id);
      const relapsed = now - (record.backAt ?? -Infinity) < RELAPSE_TIMEOUTS * context.timeoutMs;
      // When several are lost together the network has split, and no link of theirs is to blame.
      this.backOff(record, relapsed && lost.length === 1 ? record.relapses + 1 : 0);
    }
    for (const { id } of this.records.size > 0 ? next.members : []) {
      const record = this.records.get(id);
      if (record && !roster.members.has(id)) Object.assign(record, { backAt: now, quarrel: undefined, mute: false });
    }
  }

  /** Sends a frame along the route, and back to this member. */
  private startTrial(member: string, via: readonly Peer[]): void {
    const route = [...via, this.layer.context.self].map(peerOf);
    this.onTrialFrame({ type: 'trial', member, route, padding: PADDING });
  }

  /** Heartbeats show that the others are there. If a trial returns from none of them, the fault is at this end. */
  private tryOwnLink(): void {
    const { roster, context } = this.layer;
    const others = roster.view.members.filter(({ id }) => id !== context.self.id && !roster.suspects.has(id));
    this.ownLink ??= { volleys: 0, works: others.length < 2 };
    if (this.ownLink.works) return;
    this.ownLink.volleys++;
    const inComplaints = ({ id }: Peer) => Number(this.complaints.has(id));
    for (const witness of others.sort((a, b) => inComplaints(a) - inComplaints(b)).slice(0, WITNESSES)) {
      for (let left = TRIALS_AT_ONCE; left > 0; left--) this.startTrial(context.self.id, [witness]);
    }
    this.selfTest.set(context.beatMs / 2);
  }

  private endHearing(): void {
    this.complaints.clear();
    this.ownLink = undefined;
    this.selfTest.cancel();
  }

  /** The others see that they are shunned, and go on together. None is taken in again until a trial has reached it. */
  private stepAside(): void {
    const { roster, context } = this.layer;
    context.log.warn(
      {},
      "This member's link carries heartbeats but no data, so it leaves the others to go on without it",
    );
    for (const { id } of roster.view.members) {
      if (id === context.self.id || roster.suspects.has(id)) continue;
      this.recordOf(id).quarrel = context.self.id;
      this.layer.suspect(id, 'link');
    }
  }

  private backOff(record: Offender, relapses: number): void {
    const { context } = this.layer;
    record.relapses = relapses;
    record.notBefore = context.now() + Math.min(2 ** relapses - 1, MAX_BACK_OFF_TIMEOUTS) * context.timeoutMs;
  }

  private settleQuarrels(): void {
    const { roster, context } = this.layer;
    // Too few volleys mean that this process has stalled, and may not have read the answers yet.
    if (this.ownLink && !this.ownLink.works && this.ownLink.volleys > HEARING_BEATS) this.stepAside();
    const quarrels = (id: string) =>
      [...(this.complaints.get(id) ?? [])].filter((other) => !roster.suspects.has(other));
    const youngestFirst = roster.view.members.filter(({ id }) => id !== context.self.id).reverse();
    for (const { id } of youngestFirst.sort((a, b) => quarrels(b.id).length - quarrels(a.id).length)) {
      const [other] = quarrels(id);
      if (other === undefined || roster.suspects.has(id)) continue;
      this.recordOf(id).quarrel = other;
      this.layer.suspect(id, 'link');
    }
    this.endHearing();
  }

  private recordOf(id: string): Offender {
    const record = this.records.get(id) ?? { relapses: 0, notBefore: 0 };
    this.records.delete(id);
    this.records.set(id, record);
    if (this.records.size > MAX_RECORDS) this.records.delete(this.records.keys().next().value as string);
    return record;
  }
}
