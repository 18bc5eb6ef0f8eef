import type { Timer } from '../context.ts';
import { outranks, rankOf } from '../discovery/rank.ts';
import type { UpOf } from '../events.ts';
import type { Peers } from '../host.ts';
import { MAX_MEMBERS } from '../settings.ts';
import { commonProtocol, type Member, NO_VIEW, type Peer } from '../view.ts';
import type { Side } from './ballot.ts';
import type { Membership } from './membership.ts';
import type { MessageOf } from './messages.ts';

/** How long a request to join, or word of a better coordinator, stays fresh. */
const FRESH_BEATS = 3;
/** By then a voter's earlier process, had it died, would be out of the view. */
const DUPLICATE_TIMEOUTS = 2;

/** A request alone moves view ids on by this much at most, so a wild one cannot use them up. A refusal says the rest. */
const MAX_LEAP = 1000;

interface Request {
  readonly from: Peer;
  readonly join: MessageOf<'join'>;
  readonly firstAt: number;
  readonly at: number;
}

/** Asking to join, and being asked. A new process is a view of one, so a join is a merge like any other. */
export class Admission {
  highestPromised = NO_VIEW;
  private readonly layer: Membership;
  private readonly requests = new Map<string, Request>();
  private readonly starter: Timer;
  private peers: Peers | undefined;
  private asked = { id: '', at: -Infinity };
  private foundAt = -Infinity;

  constructor(layer: Membership) {
    this.layer = layer;
    this.starter = layer.context.timer(() => this.start());
  }

  start(): void {
    this.starter.set(this.layer.context.beatMs / 4);
    this.layer.proposer.consider();
  }

  onPeers(peers: Peers): void {
    this.peers = peers;
    this.layer.proposer.consider();
  }

  onInstall(): void {
    this.starter.cancel();
    this.asked = { id: '', at: -Infinity };
    this.foundAt = -Infinity;
    for (const id of this.requests.keys()) if (this.layer.roster.members.has(id)) this.requests.delete(id);
  }

  ask({ coordinator, promising }: UpOf<'found'>): void {
    const { roster, context, acceptor, proposer, participant } = this.layer;
    // One that we still list has gone on without us. A view without it comes first.
    if (roster.members.has(coordinator.id)) return;
    const now = context.now();
    if (promising) this.foundAt = now;
    if (acceptor.engaged || proposer.busy || roster.suspects.size > 0) return;
    if (this.asked.id === coordinator.id && now - this.asked.at < context.beatMs) return;
    this.asked = { id: coordinator.id, at: now };
    const { id: view, primary, members } = roster.view;
    const { bornMs } = context;
    this.layer.tell(coordinator, {
      type: 'join',
      view,
      primary,
      members,
      bornMs,
      promised: roster.promised,
      credentials: participant.credentials(),
    });
  }

  onJoin(from: Peer, join: MessageOf<'join'>): void {
    const { context, proposer, participant } = this.layer;
    if (join.members[0]?.id !== from.id) return;
    const objection = participant.objectionToJoin(join.credentials);
    if (objection !== undefined) return this.reject(from, objection);
    const at = context.now();
    const earlier = this.requests.get(from.id);
    if (!earlier && this.requests.size >= MAX_MEMBERS) return;
    this.requests.set(from.id, { from, join, firstAt: earlier?.firstAt ?? at, at });
    proposer.consider();
  }

  onReject(from: Peer, reason: string): void {
    const { roster, context } = this.layer;
    if (from.id !== this.asked.id) return;
    if (roster.view.id === NO_VIEW) this.layer.above.up({ type: 'refused', reason });
    else context.warnRarely({ address: from.address, reason }, 'Another view of this cluster refuses to merge');
  }

  forget(id: string): void {
    this.requests.delete(id);
  }

  /** Whether a process with no view has looked for others long enough to make one. */
  mayStart(): boolean {
    const { context } = this.layer;
    const { peers } = this;
    const upMs = context.now() - context.startedAt;
    if (this.following) return false;
    if (peers && (peers.certain || !context.settings.multicast)) {
      const here = new Set(
        [context.self, ...[...this.requests.values()].map(({ from }) => from)].map((peer) => peer.address),
      );
      if (peers.addresses.every((address) => here.has(address))) return true;
    }
    return upMs >= (peers?.certain ? context.timeoutMs : context.beatMs);
  }

  /** The views that may come into the next ballot. */
  take(): Side[] {
    if (this.requests.size === 0) return [];
    const { roster, context, backoff } = this.layer;
    const own = rankOf(context.self.id, context.bornMs, roster.view);
    const present = [...roster.view.members];
    const ids = new Set(present.map((member) => member.id));
    const sides: Side[] = [];
    const oldestFirst = [...this.requests.values()].sort((a, b) => a.join.bornMs - b.join.bornMs);
    for (const { from, join, firstAt, at } of oldestFirst) {
      const { view, primary, members, bornMs } = join;
      const fresh = context.now() - at < FRESH_BEATS * context.beatMs;
      const twin = members.find((member) => hasTwin(member, present));
      const kept = members.filter((member) => !backoff.bars(member));
      if (fresh && (this.following || kept[0] !== members[0])) continue;
      if (fresh && twin && at - firstAt < DUPLICATE_TIMEOUTS * context.timeoutMs) continue;
      this.requests.delete(from.id);
      // Views that overlap are not merged: one of them is out of date, and heartbeats will show which.
      if (!fresh || members.some((member) => ids.has(member.id))) continue;
      if (!outranks(own, rankOf(from.id, bornMs, { id: view, primary, members }))) continue;
      if (twin) this.reject(from, `a voter named ${JSON.stringify(twin.name)} is running already`);
      else if (commonProtocol([...present, ...members]) === undefined) {
        this.reject(from, 'its release of Coterie has no protocol version in common with all the members');
      } else if (present.length + members.length > MAX_MEMBERS) {
        this.reject(from, `a view holds ${MAX_MEMBERS} members at most`);
      } else {
        sides.push({ view, members, kept });
        present.push(...members);
        for (const member of members) ids.add(member.id);
        this.highestPromised = Math.max(this.highestPromised, Math.min(join.promised, roster.promised + MAX_LEAP));
      }
    }
    return sides;
  }

  /** A coordinator that is about to join another takes in nobody, or the two ballots would fight. */
  private get following(): boolean {
    return this.layer.context.now() - this.foundAt < FRESH_BEATS * this.layer.context.beatMs;
  }

  private reject(to: Peer, reason: string): void {
    this.layer.context.warnRarely({ address: to.address, reason }, 'Refused a process that asked to join');
    this.layer.tell(to, { type: 'reject', reason });
  }
}

function hasTwin({ id, name, disk }: Member, present: readonly Member[]): boolean {
  return (
    disk !== undefined && present.some((other) => other.disk !== undefined && other.name === name && other.id !== id)
  );
}
