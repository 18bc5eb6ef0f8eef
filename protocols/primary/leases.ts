import type { FrameOf } from '../frames.ts';
import type { Layer } from '../layer.ts';
import { byId, coordinatorOf, type Member, type Peer, type Proposal, type View } from '../view.ts';
import type { Chronicle } from './chronicle.ts';
import { presenceOf } from './inheritance.ts';
import type { PrimaryRecord } from './messages.ts';
import { CLOCK_DRIFT, type Promises } from './promises.ts';

/** A lease is this share of the promises behind it. The rest, less drift, is the time that its holder has to stop. */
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
  /** Until then, no primary view without this member can exist. */
  until = -Infinity;
  private readonly layer: Layer;
  private readonly chronicle: Chronicle;
  private readonly promises: Promises;
  private primary: { view: View; members: Map<string, Member>; record: PrimaryRecord } | undefined;
  private readonly backers = new Map<string, Backer>();
  /** Only a lease earned in this view is shared: the backers of an earlier one knew nothing of its new members. */
  private earnedUntil = -Infinity;
  /** Left out of a proposal that we answered. Our report counted on their leases running out. */
  private readonly abandoned = new Set<string>();
  private founding = '';

  constructor(layer: Layer, chronicle: Chronicle, promises: Promises) {
    this.layer = layer;
    this.chronicle = chronicle;
    this.promises = promises;
  }

  get valid(): boolean {
    return this.layer.context.now() < this.until;
  }

  /** A lease carries over from one primary view to the next, so a view change alone ends no term. */
  install(view: View, record: PrimaryRecord | undefined): void {
    this.primary = record && { view, members: byId(view.members), record };
    this.backers.clear();
    this.abandoned.clear();
    this.earnedUntil = -Infinity;
    if (record && record.terms.founding.id !== this.founding) {
      this.founding = record.terms.founding.id;
      this.until = -Infinity;
    }
    this.layer.above.up({ type: 'lease', until: record ? this.until : -Infinity });
  }

  abandon({ members }: Proposal): void {
    const staying = byId(members);
    for (const id of this.primary?.members.keys() ?? []) if (!staying.has(id)) this.abandoned.add(id);
  }

  end(): void {
    this.primary = undefined;
    this.layer.above.up({ type: 'lease', until: -Infinity });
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
    if (!primary || this.abandoned.has(from.id)) return;
    this.promises.back(primary.record);
    const askedAt = layer.context.now();
    const urgent = this.until - askedAt < this.leaseMs / 2;
    layer.sendFrame(from, { type: 'backing', view, sentAt, askedAt, urgent });
  }

  onBacking({ sentAt, askedAt, urgent }: FrameOf<'backing'>, from: Peer): void {
    const member = this.primary?.members.get(from.id);
    if (!member || sentAt <= (this.backers.get(from.id)?.sentAt ?? -Infinity)) return;
    const backer = { member, sentAt, askedAt, heardAt: this.layer.context.now(), urgent };
    this.backers.set(from.id, backer);
    const candidates = this.earn(sentAt) ? this.backers.values() : [backer];
    // The others get theirs with the next renewal, in the same packet.
    if (this.earnedUntil < sentAt + this.leaseMs) return;
    for (const candidate of candidates) if (candidate.urgent) this.grant(candidate);
  }

  onGrant({ askedAt, forMs }: FrameOf<'grant'>): void {
    if (this.primary) this.extend(askedAt + forMs * (1 - CLOCK_DRIFT));
  }

  private get leaseMs(): number {
    return (this.primary?.record.terms.promiseMs ?? 0) * LEASE_SHARE;
  }

  private earn(sentAt: number): boolean {
    const until = sentAt + this.leaseMs;
    if (until <= this.earnedUntil) return false;
    const members = [this.layer.context.self];
    for (const backer of this.backers.values()) if (backer.sentAt >= sentAt) members.push(backer.member);
    if (!this.chronicle.wouldStayPrimary(presenceOf(members), members.length)) return false;
    this.earnedUntil = until;
    this.extend(until);
    return true;
  }

  private grant(backer: Backer): void {
    const { primary } = this;
    const { member, askedAt, heardAt } = backer;
    const forMs = Math.min(this.leaseMs, this.earnedUntil - heardAt);
    if (!primary || forMs <= 0 || this.abandoned.has(member.id)) return;
    backer.urgent = false;
    this.promises.grant(member.id, heardAt + primary.record.terms.promiseMs);
    this.layer.sendFrame(member, { type: 'grant', view: primary.view.id, askedAt, forMs });
  }

  private extend(until: number): void {
    if (until <= this.until) return;
    this.until = until;
    this.layer.above.up({ type: 'lease', until });
  }
}
