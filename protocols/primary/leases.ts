import type { FrameOf } from '../frames.ts';
import type { Layer } from '../layer.ts';
import { byId, coordinatorOf, type Member, type Peer, type Proposal, type View } from '../view.ts';
import { type Backings, CLOCK_DRIFT } from './backings.ts';
import { FoundingLease } from './founding-lease.ts';
import type { PrimaryHistory } from './history.ts';
import { presenceOf } from './inheritance.ts';
import type { PrimaryRecord } from './messages.ts';
import { OtherRelease } from './other-release.ts';

/** A lease is this share of the backings behind it. The rest, less drift, is the time that its holder has to stop. */
const LEASE_SHARE = 0.75;

interface Backer {
  readonly member: Member;
  /** The renewal that it last answered, by our clock. */
  sentAt: number;
  /** When it answered, by its clock; and when the answer came, by ours. */
  askedAt: number;
  heardAt: number;
  urgent: boolean;
}

/**
 * Earns and hands out leases. The coordinator's counts from sending a renewal that enough members backed. Each
 * backing is also that member's request, and what it is granted counts from then and ends before the coordinator's.
 */
export class Leases {
  readonly founding: FoundingLease;
  readonly otherRelease: OtherRelease;
  /** Until then, no primary view of this founding without this member can exist. */
  private until = -Infinity;
  private announced = -Infinity;
  /** When this member could last act, once its lease has been taken away. */
  private endedAt = -Infinity;
  private readonly layer: Layer;
  private readonly history: PrimaryHistory;
  private readonly backings: Backings;
  private primary: { view: View; members: Map<string, Member>; record: PrimaryRecord } | undefined;
  private readonly backers = new Map<string, Backer>();
  /** Only a lease earned in this view is shared: the backers of an earlier one knew nothing of its new members. */
  private earnedUntil = -Infinity;
  /** Left out of a proposal that we answered. Our report counted on their leases running out. */
  private readonly abandoned = new Set<string>();
  private foundingId = '';

  constructor(layer: Layer, history: PrimaryHistory, backings: Backings) {
    this.layer = layer;
    this.history = history;
    this.backings = backings;
    this.otherRelease = new OtherRelease(layer.context);
    this.founding = new FoundingLease(layer.context, {
      mayRenew: () => this.valid,
      onChange: () => this.announce(),
      onDeposed: () => layer.below.down({ type: 'reconsider' }),
    });
  }

  get valid(): boolean {
    return this.layer.context.now() < this.until;
  }

  /** Whether no other founding can be acting now. */
  get unrivalled(): boolean {
    return this.layer.context.now() < this.founding.until && !this.otherRelease.near;
  }

  get mayAct(): boolean {
    return this.valid && this.unrivalled;
  }

  /** A lease carries over from one primary view to the next, so a view change alone ends no term. */
  install(view: View, record: PrimaryRecord | undefined, takenUntil: number | undefined): void {
    this.primary = record && { view, members: byId(view.members), record };
    this.backers.clear();
    this.abandoned.clear();
    this.earnedUntil = -Infinity;
    if (record && record.configuration.founding.id !== this.foundingId) {
      this.foundingId = record.configuration.founding.id;
      this.until = -Infinity;
    }
    this.founding.install(view, record?.configuration.founding, takenUntil);
    this.announce();
  }

  abandon(proposal: Proposal): void {
    const { self } = this.layer.context;
    const staying = byId(proposal.members);
    // Another proposer knows of our leases only from our report, so we earn none that would outlast it.
    if (coordinatorOf(proposal).id !== self.id) staying.delete(self.id);
    for (const id of this.primary?.members.keys() ?? []) if (!staying.has(id)) this.abandoned.add(id);
  }

  /** Until the next view, this member holds no lease, backs none, and is no witness of an exit. */
  end(): void {
    this.primary = undefined;
    this.until = -Infinity;
    this.founding.stop();
    this.announce();
  }

  /**
   * Ends the lease unless it is this founding's, and returns how long its terms may still take to stop. The log of
   * another founding may have no entry that would keep their successors from starting.
   */
  yieldTo(foundingId: string): number {
    if (foundingId === this.foundingId) return 0;
    const { context } = this.layer;
    this.end();
    return Math.max(0, this.endedAt + (1 - LEASE_SHARE) * context.timeoutMs - context.now());
  }

  renew(): void {
    const { primary, layer } = this;
    if (!primary || coordinatorOf(primary.view).id !== layer.context.self.id) return;
    const sentAt = layer.context.now();
    for (const member of primary.view.members.slice(1)) {
      if (!this.abandoned.has(member.id)) layer.sendFrame(member, { type: 'renew', view: primary.view.id, sentAt });
    }
    this.earn(sentAt);
    for (const backer of this.backers.values()) this.grant(backer);
  }

  onRenew({ view, sentAt }: FrameOf<'renew'>, from: Peer): void {
    const { primary, layer } = this;
    if (!primary || this.abandoned.has(from.id) || this.otherRelease.near) return;
    this.backings.back(primary.record);
    const askedAt = layer.context.now();
    const urgent = this.announced - askedAt < this.leaseMs / 2;
    const foundingMs = this.founding.remainingFrom(askedAt);
    layer.sendFrame(from, { type: 'backing', view, sentAt, askedAt, urgent, foundingMs });
  }

  onBacking({ sentAt, askedAt, urgent, foundingMs }: FrameOf<'backing'>, from: Peer): void {
    const member = this.primary?.members.get(from.id);
    if (!member || sentAt <= (this.backers.get(from.id)?.sentAt ?? -Infinity)) return;
    this.founding.hear(sentAt, foundingMs);
    const backer = { member, sentAt, askedAt, heardAt: this.layer.context.now(), urgent };
    this.backers.set(from.id, backer);
    const candidates = this.earn(sentAt) ? this.backers.values() : [backer];
    // The others get theirs with the next renewal, in the same packet.
    if (this.earnedUntil < sentAt + this.leaseMs) return;
    for (const candidate of candidates) if (candidate.urgent) this.grant(candidate);
  }

  onGrant({ askedAt, forMs, foundingMs }: FrameOf<'grant'>): void {
    if (!this.primary) return;
    this.founding.hear(askedAt, foundingMs);
    this.extend(askedAt + forMs * (1 - CLOCK_DRIFT));
  }

  private get leaseMs(): number {
    return (this.primary?.record.configuration.backingMs ?? 0) * LEASE_SHARE;
  }

  private earn(sentAt: number): boolean {
    const until = sentAt + this.leaseMs;
    const { self } = this.layer.context;
    if (until <= this.earnedUntil || this.otherRelease.near || this.abandoned.has(self.id)) return false;
    // A leaver has told of a later view. That its members would be heirs of that one says nothing of this one.
    if (this.history.last !== this.primary?.record) return false;
    const members = [self];
    for (const backer of this.backers.values()) if (backer.sentAt >= sentAt) members.push(backer.member);
    if (!this.history.wouldStayPrimary(presenceOf(members), members.length)) return false;
    this.earnedUntil = until;
    // If it had no backers, only its own report can tell the next view how long this lease may carry over.
    this.backings.grant(self.id, sentAt + this.leaseMs / LEASE_SHARE);
    this.extend(until);
    return true;
  }

  private grant(backer: Backer): void {
    const { primary } = this;
    const { member, askedAt, heardAt } = backer;
    const forMs = Math.min(this.leaseMs, this.earnedUntil - heardAt);
    if (!primary || forMs <= 0 || this.abandoned.has(member.id)) return;
    backer.urgent = false;
    this.backings.grant(member.id, heardAt + primary.record.configuration.backingMs);
    const foundingMs = this.founding.remainingFrom(heardAt);
    this.layer.sendFrame(member, { type: 'grant', view: primary.view.id, askedAt, forMs, foundingMs });
  }

  private extend(until: number): void {
    if (until <= this.until) return;
    this.until = until;
    this.announce();
  }

  /** A member may act while both its own lease and its founding's last. */
  private announce(): void {
    const until = this.primary ? Math.min(this.until, this.founding.until) : -Infinity;
    if (until === this.announced) return;
    if (until < this.announced) this.endedAt = Math.min(this.announced, this.layer.context.now());
    this.announced = until;
    this.layer.above.up({ type: 'lease', until });
  }
}
